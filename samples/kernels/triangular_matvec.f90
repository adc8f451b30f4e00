! Adds the product of a lower triangular matrix and a vector to y, on assumed-shape arrays.
! Problem: the triangle is walked by rows. Fix: interchange, which changes both loops' bounds.
module triangular_matvec_kernels
  implicit none
contains
  subroutine before(l, x, y)
    real(8), intent(in) :: l(:, :), x(:)
    real(8), intent(inout) :: y(:)
    integer :: i, j
    do i = 1, size(y)
      do j = 1, i
        y(i) = y(i) + l(i, j) * x(j) ! HOT
      end do
    end do
  end subroutine

  subroutine after(l, x, y)
    real(8), intent(in) :: l(:, :), x(:)
    real(8), intent(inout) :: y(:)
    integer :: i, j
    do j = 1, size(y)
      do i = j, size(y)
        y(i) = y(i) + l(i, j) * x(j)
      end do
    end do
  end subroutine
end module

program triangular_matvec
  use triangular_matvec_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: l(:, :), x(:), y(:)
  real(8) :: start
  logical :: use_after
  integer :: n, rep

  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (l(n, n), x(n), y(n))
  call fill(l, size(l))
  call fill(x, n)
  y = 0

  start = now()
  do rep = 1, 5
    call kernel(l, x, y)
  end do
  call report(y, n, now() - start)
contains
  include 'harness.inc'
end program
