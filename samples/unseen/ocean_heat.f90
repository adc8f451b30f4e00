! Integrates heat content along each ocean track, up to its last wet cell.
! The inner loop runs over the second index to a loaded bound; interchange, with a mask.
module ocean_heat_kernels
  implicit none
contains
  subroutine before(n, last, temp, dx, heat)
    integer, intent(in) :: n, last(n)
    real(8), intent(in) :: temp(n, n), dx(n)
    real(8), intent(inout) :: heat(n)
    integer :: i, j
    real(8) :: total
    do i = 1, n
      total = heat(i)
      do j = 1, min(last(i), n)
        total = total + dx(j) * temp(i, j) ! HOT
      end do
      heat(i) = total
    end do
  end subroutine

  subroutine after(n, last, temp, dx, heat)
    integer, intent(in) :: n, last(n)
    real(8), intent(in) :: temp(n, n), dx(n)
    real(8), intent(inout) :: heat(n)
    integer :: i, j
    do j = 1, n
      do i = 1, n
        if (j <= last(i)) heat(i) = heat(i) + dx(j) * temp(i, j)
      end do
    end do
  end subroutine
end module

program ocean_heat
  use ocean_heat_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: temp(:, :), dx(:), heat(:)
  integer, allocatable :: last(:)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (temp(n, n), dx(n), heat(n))
  call fill(temp, n * n)
  call fill(dx, n)
  last = [(n - mod(step / 4, n / 8), step = 1, n)]
  heat = 0
  start = now()
  do step = 1, 6
    call kernel(n, last, temp, dx, heat)
  end do
  call report(heat, n, now() - start)
contains
  include '../kernels/harness.inc'
end program
