! Grows the trees of a forest year by year, more slowly as the stand gets crowded.
! A year uses two fields of a large inventory record; keep those in arrays of their own.
module forest_growth_kernels
  implicit none
  integer, parameter :: years = 30
  real(8), parameter :: pi = acos(-1d0)
  type :: tree
    character(24) :: tag, species
    real(8) :: easting, northing, elevation
    real(8) :: diameter
    real(8) :: height, crown(4), past_diameter(6)
    real(8) :: vigour
    integer :: plot, planted
  end type
contains
  elemental real(8) function grown(diameter, vigour, room)
    real(8), intent(in) :: diameter, vigour, room
    grown = diameter + room * vigour * diameter * (1 - diameter / 1.4d0)
  end function

  pure real(8) function room_left(basal_area, trees)
    real(8), intent(in) :: basal_area
    integer, intent(in) :: trees
    room_left = max(1 - basal_area / (0.5d0 * trees), 0d0)
  end function

  subroutine before(stand, basal_area)
    type(tree), intent(inout) :: stand(:)
    real(8), intent(inout) :: basal_area(0:years)
    real(8) :: room
    integer :: year
    do year = 1, years
      room = room_left(basal_area(year - 1), size(stand))
      stand%diameter = grown(stand%diameter, stand%vigour, room) ! HOT
      basal_area(year) = pi / 4 * sum(stand%diameter**2) ! HOT
    end do
  end subroutine

  subroutine after(stand, basal_area)
    type(tree), intent(inout) :: stand(:)
    real(8), intent(inout) :: basal_area(0:years)
    real(8), allocatable :: diameter(:), vigour(:)
    real(8) :: room
    integer :: year
    allocate (diameter(size(stand)), vigour(size(stand)))
    diameter(:) = stand%diameter
    vigour(:) = stand%vigour
    do year = 1, years
      room = room_left(basal_area(year - 1), size(stand))
      diameter(:) = grown(diameter, vigour, room)
      basal_area(year) = pi / 4 * sum(diameter**2)
    end do
    stand%diameter = diameter
  end subroutine
end module

program forest_growth
  use forest_growth_kernels
  implicit none
  procedure(before), pointer :: kernel
  type(tree), allocatable :: stand(:)
  real(8), allocatable :: noise(:)
  real(8) :: basal_area(0:years), start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (stand(n), noise(n))
  call fill(noise, n)
  stand%diameter = 0.1d0 + 0.3d0 * noise
  stand%vigour = 0.02d0 + 0.03d0 * noise(n:1:-1)
  basal_area(0) = pi / 4 * sum(stand%diameter**2)
  start = now()
  call kernel(stand, basal_area)
  call report(basal_area, size(basal_area), now() - start)
contains
  include 'harness.inc'
end program
