! Applies decay and emission to a pollutant plume inside the halo of a 3-D grid.
! The vertical loop is innermost; interchange, so that the first index is.
module plume_decay_kernels
  implicit none
contains
  pure real(8) function react(c, source)
    real(8), intent(in) :: c, source
    react = c * (0.99d0 - 0.01d0 * c) + 0.1d0 * source ! HOT
  end function

  subroutine before(n, conc, emit)
    integer, intent(in) :: n
    real(8), intent(inout) :: conc(0:n + 1, 0:n + 1, n)
    real(8), intent(in) :: emit(0:n + 1, 0:n + 1, n)
    integer :: i, j, k
    do i = 1, n
      do j = 1, n
        do k = 1, n
          conc(i, j, k) = react(conc(i, j, k), emit(i, j, k)) ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(n, conc, emit)
    integer, intent(in) :: n
    real(8), intent(inout) :: conc(0:n + 1, 0:n + 1, n)
    real(8), intent(in) :: emit(0:n + 1, 0:n + 1, n)
    integer :: i, j, k
    do k = 1, n
      do j = 1, n
        do i = 1, n
          conc(i, j, k) = react(conc(i, j, k), emit(i, j, k))
        end do
      end do
    end do
  end subroutine
end module

program plume_decay
  use plume_decay_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: conc(:, :, :), emit(:, :, :)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (conc(0:n + 1, 0:n + 1, n), emit(0:n + 1, 0:n + 1, n))
  call fill(conc, size(conc))
  call fill(emit, size(emit))
  start = now()
  do step = 1, 8
    call kernel(n, conc, emit)
  end do
  call report(conc, size(conc), now() - start)
contains
  include '../kernels/harness.inc'
end program
