! Lowers the orbits in a catalogue of space debris through a year of changing air density.
! The sweep uses two fields of a wide record; keep those two in arrays of their own.
module debris_decay_model
  implicit none
  integer, parameter :: months = 12
  type :: object
    character(24) :: name = 'debris'
    real(8) :: height = 0, eccentricity = 0, inclination = 0, node = 0, perigee = 0, anomaly = 0
    real(8) :: ballistic = 0, cross_section = 0, epoch = 0, uncertainty(6) = 0
  end type
  type :: catalogue
    type(object), allocatable :: objects(:)
    real(8), allocatable :: height(:), ballistic(:)
  end type
contains
  elemental real(8) function lowered(height, ballistic, density)
    real(8), intent(in) :: height, ballistic, density
    lowered = height - density * ballistic * (2 - height) ! HOT
  end function

  subroutine before(sky, density)
    type(catalogue), intent(inout) :: sky
    real(8), intent(in) :: density
    integer :: i
    do i = 1, size(sky%objects)
      associate (o => sky%objects(i))
        o%height = lowered(o%height, o%ballistic, density) ! HOT
      end associate
    end do
  end subroutine

  subroutine after(sky, density)
    type(catalogue), intent(inout) :: sky
    real(8), intent(in) :: density
    integer :: i
    do i = 1, size(sky%height)
      sky%height(i) = lowered(sky%height(i), sky%ballistic(i), density)
    end do
  end subroutine
end module

program debris_decay
  use debris_decay_model
  implicit none
  type(catalogue) :: sky
  real(8) :: activity(months), seconds
  integer :: month
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (sky%objects(n), sky%height(n), sky%ballistic(n))
  call fill(activity, months)
  call fill(sky%ballistic, n)
  sky%height = 0.5d0 + sky%ballistic(n:1:-1)
  if (.not. use_after) then
    sky%objects%height = sky%height
    sky%objects%ballistic = sky%ballistic
  end if
  start = now()
  do month = 1, months
    call kernel(sky, 0.01d0 * activity(month))
  end do
  seconds = now() - start
  if (.not. use_after) sky%height = sky%objects%height
  call report(sky%height, n, seconds)
contains
  include '../kernels/harness.inc'
end program
