! Factors the banded stiffness matrix of a long pier, by Cholesky's method in band storage.
! The updates cross columns, but only within a window that stays in the L1 cache; nothing needs to change.
module pier_stiffness_model
  implicit none
  integer, parameter :: band = 24
contains
  subroutine eliminate(k, n, column)
    integer, intent(in) :: n, column
    real(8), intent(inout) :: k(0:band, n)
    integer :: reach, i, j
    reach = min(band, n - column)
    k(0, column) = sqrt(k(0, column))
    k(1:reach, column) = k(1:reach, column) / k(0, column)
    do j = 1, reach
      do i = j, reach
        k(i - j, column + j) = k(i - j, column + j) - k(i, column) * k(j, column) ! HOT
      end do
    end do
  end subroutine

  subroutine before(k, n)
    integer, intent(in) :: n
    real(8), intent(inout) :: k(0:band, n)
    integer :: column
    do column = 1, n
      call eliminate(k, n, column) ! HOT
    end do
  end subroutine

  subroutine after(k, n)
    integer, intent(in) :: n
    real(8), intent(inout) :: k(0:band, n)
    integer :: column
    do column = 1, n
      call eliminate(k, n, column)
    end do
  end subroutine
end module

program pier_stiffness
  use pier_stiffness_model
  implicit none
  real(8), allocatable :: k(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (k(0:band, n))
  call fill(k, size(k))
  k(0, :) = k(0, :) + 2 * band
  start = now()
  call kernel(k, n)
  call report(k, size(k), now() - start)
contains
  include '../kernels/harness.inc'
end program
