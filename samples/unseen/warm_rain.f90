! Moves water between vapour, cloud and rain in every cell of a storm, and releases the latent heat.
! Each array statement sweeps the whole state for two or three of its tracers; fuse the statements.
module warm_rain_model
  implicit none
  integer, parameter :: heat = 1, vapour = 2, cloud = 3, rain = 4, saturation = 5, tracers = 8
  real(8), parameter :: condensation = 0.2d0, latent = 2.5d0, conversion = 0.05d0
contains
  subroutine before(q, condensed)
    real(8), contiguous, intent(inout) :: q(:, :, :), condensed(:, :)
    condensed = condensation * (q(vapour, :, :) - q(saturation, :, :)) ! HOT
    q(vapour, :, :) = q(vapour, :, :) - condensed ! HOT
    q(heat, :, :) = q(heat, :, :) + latent * condensed ! HOT
    q(rain, :, :) = q(rain, :, :) + conversion * q(cloud, :, :) ! HOT
    q(cloud, :, :) = (1 - conversion) * q(cloud, :, :) + condensed ! HOT
  end subroutine

  subroutine after(q, condensed)
    real(8), contiguous, intent(inout) :: q(:, :, :), condensed(:, :)
    integer :: k, c
    do c = 1, size(q, 3)
      do k = 1, size(q, 2)
        condensed(k, c) = condensation * (q(vapour, k, c) - q(saturation, k, c))
        q(vapour, k, c) = q(vapour, k, c) - condensed(k, c)
        q(heat, k, c) = q(heat, k, c) + latent * condensed(k, c)
        q(rain, k, c) = q(rain, k, c) + conversion * q(cloud, k, c)
        q(cloud, k, c) = (1 - conversion) * q(cloud, k, c) + condensed(k, c)
      end do
    end do
  end subroutine
end module

program warm_rain
  use warm_rain_model
  implicit none
  integer, parameter :: levels = 60
  real(8), allocatable :: q(:, :, :), condensed(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (q(tracers, levels, n), condensed(levels, n))
  call fill(q, size(q))
  call fill(condensed, size(condensed))
  start = now()
  call kernel(q, condensed)
  call report(q, size(q), now() - start)
contains
  include '../kernels/harness.inc'
end program
