! Advances damped springs with an end stop: kick, drift, damp and clamp.
! Four sweeps each stream the arrays from memory; fuse them.
module spring_step_kernels
  implicit none
contains
  subroutine before(n, x, v)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n), v(n)
    integer :: i
    do i = 1, n
      v(i) = v(i) - 0.01d0 * x(i) ! HOT
    end do
    do i = 1, n
      x(i) = x(i) + 0.01d0 * v(i) ! HOT
    end do
    do i = 1, n
      v(i) = 0.999d0 * v(i) ! HOT
    end do
    do i = 1, n
      x(i) = min(x(i), 0.95d0) ! HOT
    end do
  end subroutine

  subroutine after(n, x, v)
    integer, intent(in) :: n
    real(8), intent(inout) :: x(n), v(n)
    integer :: i
    do i = 1, n
      v(i) = v(i) - 0.01d0 * x(i)
      x(i) = x(i) + 0.01d0 * v(i)
      v(i) = 0.999d0 * v(i)
      x(i) = min(x(i), 0.95d0)
    end do
  end subroutine
end module

program spring_step
  use spring_step_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: x(:), v(:)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (x(n), v(n))
  call fill(x, n)
  call fill(v, n)
  start = now()
  do step = 1, 4
    call kernel(n, x, v)
  end do
  call report(x, n, now() - start)
contains
  include '../kernels/harness.inc'
end program
