! Computes the lift, the drag and the heat that the faces of a re-entry capsule take from their flow cells.
! Three functions each fetch the same cells from memory through the face list; fuse their loops.
module capsule_loads_model
  implicit none
  integer, parameter :: density = 1, speed = 2, pressure = 3, temperature = 4, fields = 8
  real(8), parameter :: ambient = 0.1d0, wall = 0.3d0
  type surface
    integer, allocatable :: cell(:)
    real(4), allocatable :: nx(:), nz(:)
  end type
contains
  real(8) function lift(skin, flow)
    type(surface), intent(in) :: skin
    real(8), intent(in) :: flow(fields, *)
    integer :: f
    lift = 0
    do f = 1, size(skin%cell)
      lift = lift + (flow(pressure, skin%cell(f)) - ambient) * skin%nz(f) ! HOT
    end do
  end function

  real(8) function drag(skin, flow)
    type(surface), intent(in) :: skin
    real(8), intent(in) :: flow(fields, *)
    integer :: f
    drag = 0
    do f = 1, size(skin%cell)
      drag = drag + flow(density, skin%cell(f)) * flow(speed, skin%cell(f))**2 * skin%nx(f) ! HOT
    end do
  end function

  real(8) function heating(skin, flow)
    type(surface), intent(in) :: skin
    real(8), intent(in) :: flow(fields, *)
    integer :: f
    heating = 0
    do f = 1, size(skin%cell)
      heating = heating + flow(density, skin%cell(f)) * (flow(temperature, skin%cell(f)) - wall) ! HOT
    end do
  end function

  subroutine before(skin, flow, loads)
    type(surface), intent(in) :: skin
    real(8), intent(in) :: flow(fields, *)
    real(8), intent(out) :: loads(3)
    loads(1) = lift(skin, flow) ! HOT
    loads(2) = drag(skin, flow) ! HOT
    loads(3) = heating(skin, flow) ! HOT
  end subroutine

  subroutine after(skin, flow, loads)
    type(surface), intent(in) :: skin
    real(8), intent(in) :: flow(fields, *)
    real(8), intent(out) :: loads(3)
    integer :: f
    loads = 0
    do f = 1, size(skin%cell)
      loads(1) = loads(1) + (flow(pressure, skin%cell(f)) - ambient) * skin%nz(f)
      loads(2) = loads(2) + flow(density, skin%cell(f)) * flow(speed, skin%cell(f))**2 * skin%nx(f)
      loads(3) = loads(3) + flow(density, skin%cell(f)) * (flow(temperature, skin%cell(f)) - wall)
    end do
  end subroutine
end module

program capsule_loads
  use capsule_loads_model
  implicit none
  type(surface) :: skin
  real(8), allocatable :: flow(:, :)
  real(8) :: loads(3)
  integer :: f
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (flow(fields, 2 * n), skin%cell(n), skin%nx(n), skin%nz(n))
  call fill(flow, size(flow))
  do f = 1, n
    ! The cells are numbered outwards from the wall, two to a face.
    skin%cell(f) = 2 * f - mod(f / 3, 2)
    skin%nx(f) = mod(f, 17) / 17.0
    skin%nz(f) = mod(f, 29) / 29.0 - 0.3
  end do
  start = now()
  call kernel(skin, flow, loads)
  call report(loads, 3, now() - start)
contains
  include '../kernels/harness.inc'
end program
