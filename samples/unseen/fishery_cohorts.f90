! Ages a fish stock by a year in each cell of a sea, with fishing losses and recruits from the spawners.
! Age is the first index but the outermost loop; interchange, to take one cell through all ages.
module fishery_cohorts_kernels
  implicit none
contains
  pure real(8) function survival(selectivity, effort)
    real(8), intent(in) :: selectivity, effort
    survival = 0.9d0 - 0.3d0 * selectivity * effort
  end function

  subroutine before(ages, nx, ny, selectivity, effort, stock, next)
    integer, intent(in) :: ages, nx, ny
    real(8), intent(in) :: selectivity(ages), effort(nx, ny), stock(0:ages, nx, ny)
    real(8), intent(out) :: next(0:ages, nx, ny)
    integer :: age, i, j
    next(0, :, :) = 0.8d0 * stock(ages / 2, :, :)
    do age = 1, ages
      do j = 1, ny
        do i = 1, nx
          next(age, i, j) = stock(age - 1, i, j) * survival(selectivity(age), effort(i, j)) ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(ages, nx, ny, selectivity, effort, stock, next)
    integer, intent(in) :: ages, nx, ny
    real(8), intent(in) :: selectivity(ages), effort(nx, ny), stock(0:ages, nx, ny)
    real(8), intent(out) :: next(0:ages, nx, ny)
    integer :: age, i, j
    next(0, :, :) = 0.8d0 * stock(ages / 2, :, :)
    do j = 1, ny
      do i = 1, nx
        do age = 1, ages
          next(age, i, j) = stock(age - 1, i, j) * survival(selectivity(age), effort(i, j))
        end do
      end do
    end do
  end subroutine
end module

program fishery_cohorts
  use fishery_cohorts_kernels
  implicit none
  procedure(before), pointer :: kernel
  integer, parameter :: ages = 26
  real(8), allocatable :: stock(:, :, :), next(:, :, :), held(:, :, :), effort(:, :)
  real(8) :: selectivity(ages)
  integer :: n, year
  real(8) :: start
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (stock(0:ages, n, n), effort(n, n))
  call fill(stock, (ages + 1) * n * n)
  call fill(effort, n * n)
  call fill(selectivity, ages)
  allocate (next, source=stock)
  start = now()
  do year = 1, 3
    call kernel(ages, n, n, selectivity, effort, stock, next)
    call move_alloc(stock, held)
    call move_alloc(next, stock)
    call move_alloc(held, next)
  end do
  call report(stock, (ages + 1) * n * n, now() - start)
contains
  include '../kernels/harness.inc'
end program
