! Follows the salt and water in the filtrate along each tubule of a kidney, segment by segment.
! The march along one tubule steps through the last index of the fields; make the loop over tubules the inner one.
module kidney_tubules_kernels
  implicit none
  type :: cortex
    integer :: tubules, segments
    real(8), allocatable :: pumps(:, :), pores(:, :), filtration(:)
    real(8), allocatable :: interstitium(:)
  end type
  real(8), parameter :: plasma = 0.145d0, half_saturation = 0.03d0
contains
  pure real(8) function uptake(density, concentration)
    real(8), intent(in) :: density, concentration
    uptake = density * concentration / (half_saturation + concentration)
  end function

  subroutine before(organ, flow, salt)
    type(cortex), intent(in) :: organ
    real(8), intent(out) :: flow(organ%tubules), salt(organ%tubules, 0:organ%segments)
    real(8) :: dx, c, drawn
    integer :: t, s
    dx = 1d0 / organ%segments
    flow = organ%filtration
    salt(:, 0) = plasma
    do t = 1, organ%tubules
      do s = 1, organ%segments
        c = salt(t, s - 1) ! HOT
        drawn = dx * organ%pores(t, s) * (organ%interstitium(s) - c) ! HOT
        salt(t, s) = c + (c * drawn - 0.1d0 * dx * uptake(organ%pumps(t, s), c)) / flow(t) ! HOT
        flow(t) = max(flow(t) - drawn, 0.05d0)
      end do
    end do
  end subroutine

  subroutine after(organ, flow, salt)
    type(cortex), intent(in) :: organ
    real(8), intent(out) :: flow(organ%tubules), salt(organ%tubules, 0:organ%segments)
    real(8) :: dx, c, drawn
    integer :: t, s
    dx = 1d0 / organ%segments
    flow = organ%filtration
    salt(:, 0) = plasma
    do s = 1, organ%segments
      do t = 1, organ%tubules
        c = salt(t, s - 1)
        drawn = dx * organ%pores(t, s) * (organ%interstitium(s) - c)
        salt(t, s) = c + (c * drawn - 0.1d0 * dx * uptake(organ%pumps(t, s), c)) / flow(t)
        flow(t) = max(flow(t) - drawn, 0.05d0)
      end do
    end do
  end subroutine
end module

program kidney_tubules
  use kidney_tubules_kernels
  implicit none
  integer, parameter :: segments = 1200
  procedure(before), pointer :: kernel
  type(cortex) :: organ
  real(8), allocatable :: flow(:), salt(:, :)
  integer :: n, s
  real(8) :: start
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  organ%tubules = n
  organ%segments = segments
  allocate (organ%pumps(n, segments), organ%filtration(n), organ%interstitium(segments))
  call fill(organ%pumps, size(organ%pumps))
  allocate (organ%pores, source=1 - 0.5d0 * organ%pumps)
  call fill(organ%filtration, n)
  organ%filtration = 1 + organ%filtration
  do s = 1, segments
    organ%interstitium(s) = plasma + 0.4d0 * s / segments
  end do
  allocate (flow(n), salt(n, 0:segments), source=plasma)
  start = now()
  call kernel(organ, flow, salt)
  call report(salt, size(salt), now() - start)
contains
  include '../kernels/harness.inc'
end program
