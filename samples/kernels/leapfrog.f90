! Kick-drift-kick step for N independent harmonic oscillators.
! Problem: three loops stream the same two long arrays through the cache. Fix: fuse them.
module leapfrog_kernels
  implicit none
contains
  subroutine before(n, dt, x, v)
    integer, intent(in) :: n
    real(8), intent(in) :: dt
    real(8), intent(inout) :: x(n), v(n)
    integer :: i
    do i = 1, n
      v(i) = v(i) - 0.5d0 * dt * x(i) ! HOT
    end do
    do i = 1, n
      x(i) = x(i) + dt * v(i) ! HOT
    end do
    do i = 1, n
      v(i) = v(i) - 0.5d0 * dt * x(i) ! HOT
    end do
  end subroutine

  subroutine after(n, dt, x, v)
    integer, intent(in) :: n
    real(8), intent(in) :: dt
    real(8), intent(inout) :: x(n), v(n)
    integer :: i
    do i = 1, n
      v(i) = v(i) - 0.5d0 * dt * x(i)
      x(i) = x(i) + dt * v(i)
      v(i) = v(i) - 0.5d0 * dt * x(i)
    end do
  end subroutine
end module

program leapfrog
  use leapfrog_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: x(:), v(:)
  real(8) :: start
  logical :: use_after
  integer :: n, rep

  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (x(n), v(n))
  call fill(x, n)
  call fill(v, n)

  start = now()
  do rep = 1, 3
    call kernel(n, 0.1d0, x, v)
  end do
  call report(x, n, now() - start)
contains
  include 'harness.inc'
end program
