! Advances the pressure and velocity of sound in a hall by leapfrog steps on a staggered grid.
! Fusing the sweeps is tempting but illegal: the pressure needs a new velocity from the next column.
module hall_acoustics_model
  implicit none
  integer, parameter :: steps = 2
  real(8), parameter :: courant = 0.5d0
contains
  subroutine before(n, p, u, v)
    integer, intent(in) :: n
    real(8), intent(inout) :: p(n, n), u(n, n), v(n, n)
    integer :: t, i, j
    do t = 1, steps
      do j = 2, n - 1
        do i = 2, n - 1
          u(i, j) = u(i, j) - courant * (p(i, j) - p(i - 1, j)) ! HOT
          v(i, j) = v(i, j) - courant * (p(i, j) - p(i, j - 1)) ! HOT
        end do
      end do
      do j = 2, n - 1
        do i = 2, n - 1
          p(i, j) = p(i, j) - courant * (u(i + 1, j) - u(i, j) + v(i, j + 1) - v(i, j)) ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(n, p, u, v)
    integer, intent(in) :: n
    real(8), intent(inout) :: p(n, n), u(n, n), v(n, n)
    integer :: t, i, j
    do t = 1, steps
      do j = 2, n - 1
        do i = 2, n - 1
          u(i, j) = u(i, j) - courant * (p(i, j) - p(i - 1, j))
          v(i, j) = v(i, j) - courant * (p(i, j) - p(i, j - 1))
          p(i, j) = p(i, j) - courant * (u(i + 1, j) - u(i, j) + v(i, j + 1) - v(i, j))
        end do
      end do
    end do
  end subroutine
end module

program hall_acoustics
  use hall_acoustics_model
  implicit none
  real(8), allocatable :: p(:, :), u(:, :), v(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (p(n, n), u(n, n), v(n, n))
  call fill(p, size(p))
  call fill(u, size(u))
  call fill(v, size(v))
  start = now()
  call kernel(n, p, u, v)
  call report(p, size(p), now() - start)
contains
  include '../kernels/harness.inc'
end program
