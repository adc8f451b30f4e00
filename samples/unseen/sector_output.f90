! Solves a factored input-output model of an economy for the output that meets each scenario of demand.
! Both substitutions run along the rows of the factors; interchange their loops.
module leontief
  implicit none
  integer, parameter :: dp = kind(1d0), scenarios = 2
contains
  subroutine before(lu, x)
    real(dp), intent(in) :: lu(:, :)
    real(dp), intent(inout) :: x(:, :)
    real(dp) :: total
    integer :: i, j, s, n
    n = size(lu, 1)
    do s = 1, size(x, 2)
      do i = 2, n
        do j = 1, i - 1
          x(i, s) = x(i, s) - lu(i, j) * x(j, s) ! HOT
        end do
      end do
      do i = n, 1, -1
        total = x(i, s)
        do j = n, i + 1, -1
          total = total - lu(i, j) * x(j, s) ! HOT
        end do
        x(i, s) = total / lu(i, i)
      end do
    end do
  end subroutine

  subroutine after(lu, x)
    real(dp), intent(in) :: lu(:, :)
    real(dp), intent(inout) :: x(:, :)
    integer :: i, j, s, n
    n = size(lu, 1)
    do s = 1, size(x, 2)
      do j = 1, n - 1
        do i = j + 1, n
          x(i, s) = x(i, s) - lu(i, j) * x(j, s)
        end do
      end do
      do j = n, 1, -1
        x(j, s) = x(j, s) / lu(j, j)
        do i = 1, j - 1
          x(i, s) = x(i, s) - lu(i, j) * x(j, s)
        end do
      end do
    end do
  end subroutine
end module

program sector_output
  use leontief
  implicit none
  procedure(before), pointer :: kernel
  real(dp), allocatable :: lu(:, :), demand(:, :)
  real(dp) :: start
  integer :: n, j
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (lu(n, n), demand(n, scenarios))
  call fill(lu, size(lu))
  call fill(demand, size(demand))
  do j = 1, n
    lu(:, j) = -lu(:, j) / n
    lu(j, j) = 0.9_dp
  end do
  start = now()
  call kernel(lu, demand)
  call report(demand, size(demand), now() - start)
contains
  include '../kernels/harness.inc'
end program
