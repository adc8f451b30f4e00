! Gauss-Seidel sweeps for the Laplace equation on a square grid.
! Clean: the sweep follows the storage order and the three columns in use stay cached. The twins are the
! same.
module gauss_seidel_kernels
  implicit none
contains
  subroutine before(n, u)
    integer, intent(in) :: n
    real(8), intent(inout) :: u(n, n)
    integer :: i, j
    do j = 2, n - 1
      do i = 2, n - 1
        u(i, j) = 0.25d0 * (u(i + 1, j) + u(i, j - 1) + u(i, j + 1) + u(i - 1, j)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, u)
    integer, intent(in) :: n
    real(8), intent(inout) :: u(n, n)
    integer :: i, j
    do j = 2, n - 1
      do i = 2, n - 1
        u(i, j) = 0.25d0 * (u(i + 1, j) + u(i, j - 1) + u(i, j + 1) + u(i - 1, j))
      end do
    end do
  end subroutine
end module

program gauss_seidel
  use gauss_seidel_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: u(:, :)
  real(8) :: start
  logical :: use_after
  integer :: n, rep

  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (u(n, n))
  call fill(u, size(u))

  start = now()
  do rep = 1, 6
    call kernel(n, u)
  end do
  call report(u, size(u), now() - start)
contains
  include 'harness.inc'
end program
