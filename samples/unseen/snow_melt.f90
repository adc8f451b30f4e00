! Advances the melting and refreezing of a snow pack over a large catchment by one day.
! Six array statements each sweep fields that are larger than the caches; fuse them into one loop.
module snow_melt_kernels
  implicit none
contains
  subroutine before(cells, warming, air, ice, water, change)
    integer, intent(in) :: cells
    real(8), intent(in) :: warming, air(cells)
    real(8), intent(inout) :: ice(cells), water(cells), change(cells)
    change = 0.3d0 * (air + warming) ! HOT
    change = min(change, ice) ! HOT
    change = max(change, -water) ! HOT
    ice = ice - change ! HOT
    water = water + change ! HOT
    water = min(water, 0.1d0 * ice) ! HOT
  end subroutine

  subroutine after(cells, warming, air, ice, water, change)
    integer, intent(in) :: cells
    real(8), intent(in) :: warming, air(cells)
    real(8), intent(inout) :: ice(cells), water(cells), change(cells)
    integer :: c
    do c = 1, cells
      change(c) = max(min(0.3d0 * (air(c) + warming), ice(c)), -water(c))
      ice(c) = ice(c) - change(c)
      water(c) = min(water(c) + change(c), 0.1d0 * ice(c))
    end do
  end subroutine
end module

program snow_melt
  use snow_melt_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: air(:), ice(:), water(:), change(:)
  integer :: n
  real(8) :: start
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (air(n))
  allocate (water(n), change(n), source=0.05d0)
  call fill(air, n)
  allocate (ice, source=1 - air)
  start = now()
  call kernel(n, -0.4d0, air, ice, water, change)
  call report(ice, n, now() - start)
contains
  include '../kernels/harness.inc'
end program
