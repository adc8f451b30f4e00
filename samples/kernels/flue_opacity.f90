! Follows thermal radiation through the layers of gas in a furnace, out to the wall and back, band by band.
! The layers are 4 KiB apart, so the path of one band falls into one cache set; pad the first dimension.
module furnace
  implicit none
  integer, parameter :: bands = 512, layers = 96, pad = 8
  real(8), parameter :: wall_emissivity = 0.8d0, wall_glow = 0.4d0
  real(8) :: absorbed(bands, layers), glow(bands, layers)
  real(8) :: padded_absorbed(bands + pad, layers), padded_glow(bands + pad, layers)
contains
  ! Returns the intensity that leaves a layer.
  pure real(8) function crossed(entering, fraction, emission)
    real(8), intent(in) :: entering, fraction, emission
    crossed = entering * (1 - fraction) + fraction * emission
  end function

  subroutine before(rays, flame, returned)
    integer, intent(in) :: rays
    real(8), intent(in) :: flame(rays)
    real(8), intent(out) :: returned(bands, rays)
    real(8) :: intensity
    integer :: ray, b, l
    do ray = 1, rays
      do b = 1, bands
        intensity = flame(ray)
        do l = 1, layers
          intensity = crossed(intensity, absorbed(b, l), glow(b, l)) ! HOT
        end do
        intensity = crossed(intensity, wall_emissivity, wall_glow)
        do l = layers, 1, -1
          intensity = crossed(intensity, absorbed(b, l), glow(b, l)) ! HOT
        end do
        returned(b, ray) = intensity
      end do
    end do
  end subroutine

  subroutine after(rays, flame, returned)
    integer, intent(in) :: rays
    real(8), intent(in) :: flame(rays)
    real(8), intent(out) :: returned(bands, rays)
    real(8) :: intensity
    integer :: ray, b, l
    do ray = 1, rays
      do b = 1, bands
        intensity = flame(ray)
        do l = 1, layers
          intensity = crossed(intensity, padded_absorbed(b, l), padded_glow(b, l))
        end do
        intensity = crossed(intensity, wall_emissivity, wall_glow)
        do l = layers, 1, -1
          intensity = crossed(intensity, padded_absorbed(b, l), padded_glow(b, l))
        end do
        returned(b, ray) = intensity
      end do
    end do
  end subroutine
end module

program flue_opacity
  use furnace
  implicit none
  real(8), allocatable :: flame(:), returned(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (flame(n), returned(bands, n))
  call fill(flame, n)
  call fill(glow, size(glow))
  absorbed = 0.02d0 * (1 - glow)
  padded_absorbed(:bands, :) = absorbed
  padded_glow(:bands, :) = glow
  start = now()
  call kernel(n, flame, returned)
  call report(returned, size(returned), now() - start)
contains
  include 'harness.inc'
end program
