! Thins an ice shelf by a year of melt from below, and ages the firn on top of it.
! The ocean model's arrays have their indices the other way round; split the nest and give each half its own order.
module shelf
  implicit none
  type ice_grid
    real(8), allocatable :: firn(:, :) ! (x, y)
  end type
  type ocean_grid
    real(8), allocatable :: draft(:, :), warmth(:, :) ! (y, x)
  end type
  real(8), parameter :: ice_density = 917, snow_density = 350
contains
  elemental real(8) function basal_melt(warmth, draft)
    real(8), intent(in) :: warmth, draft
    basal_melt = 0.4d0 * (warmth + 0.76d0 * draft)**2
  end function

  subroutine before(nx, ny, years, ice, ocean)
    integer, intent(in) :: nx, ny
    real(8), intent(in) :: years
    type(ice_grid), intent(inout) :: ice
    type(ocean_grid), intent(inout) :: ocean
    integer :: i, j
    do j = 2, ny - 1
      do i = 2, nx - 1
        ice%firn(i, j) = ice%firn(i, j) + years * (snow_density / ice_density - 0.03d0 * ice%firn(i, j))
        ocean%draft(j, i) = ocean%draft(j, i) - 1d-3 * years * basal_melt(ocean%warmth(j, i), ocean%draft(j, i)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(nx, ny, years, ice, ocean)
    integer, intent(in) :: nx, ny
    real(8), intent(in) :: years
    type(ice_grid), intent(inout) :: ice
    type(ocean_grid), intent(inout) :: ocean
    integer :: i, j
    do j = 2, ny - 1
      do i = 2, nx - 1
        ice%firn(i, j) = ice%firn(i, j) + years * (snow_density / ice_density - 0.03d0 * ice%firn(i, j))
      end do
    end do
    do i = 2, nx - 1
      do j = 2, ny - 1
        ocean%draft(j, i) = ocean%draft(j, i) - 1d-3 * years * basal_melt(ocean%warmth(j, i), ocean%draft(j, i))
      end do
    end do
  end subroutine
end module

program ice_shelf
  use shelf
  implicit none
  type(ice_grid) :: ice
  type(ocean_grid) :: ocean
  real(8) :: seconds
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (ice%firn(n, n), ocean%draft(n, n), ocean%warmth(n, n))
  call fill(ice%firn, n * n)
  call fill(ocean%draft, n * n)
  call fill(ocean%warmth, n * n)
  start = now()
  call kernel(n, n, 1d0, ice, ocean)
  seconds = now() - start
  ice%firn = ice%firn + ocean%draft
  call report(ice%firn, n * n, seconds)
contains
  include '../kernels/harness.inc'
end program
