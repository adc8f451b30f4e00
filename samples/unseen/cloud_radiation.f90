! Follows sunlight down through the cloud layers of a weather model, and finds the heating of each layer.
! The column is the first index, but each column is done on its own; put the columns innermost.
module cloud_radiation_kernels
  implicit none
  integer, parameter :: wp = selected_real_kind(12), layers = 137
  real(wp), parameter :: solar_constant = 1361, g_over_cp = 9.81_wp / 1004
contains
  elemental real(wp) function transmitted(cover, water) result(t)
    real(wp), intent(in) :: cover, water
    t = 0.999_wp * (1 - cover * water * (0.04_wp - 0.01_wp * water))
  end function

  subroutine before(sun, cover, water, thickness, heating, ground)
    real(wp), intent(in) :: sun(:), cover(:, :), water(:, :), thickness(:)
    real(wp), intent(out) :: heating(:, :), ground(:)
    real(wp) :: flux, below
    integer :: col, k
    columns: do col = 1, size(sun)
      flux = solar_constant * max(sun(col), 0.0_wp)
      do k = 1, size(thickness)
        below = flux * transmitted(cover(col, k), water(col, k)) ! HOT
        heating(col, k) = g_over_cp * (flux - below) / thickness(k) ! HOT
        flux = below
      end do
      ground(col) = flux
    end do columns
  end subroutine

  subroutine after(sun, cover, water, thickness, heating, ground)
    real(wp), intent(in) :: sun(:), cover(:, :), water(:, :), thickness(:)
    real(wp), intent(out) :: heating(:, :), ground(:)
    real(wp) :: below
    integer :: col, k
    ground = solar_constant * max(sun, 0.0_wp)
    do k = 1, size(thickness)
      columns: do col = 1, size(sun)
        below = ground(col) * transmitted(cover(col, k), water(col, k))
        heating(col, k) = g_over_cp * (ground(col) - below) / thickness(k)
        ground(col) = below
      end do columns
    end do
  end subroutine
end module

program cloud_radiation
  use cloud_radiation_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(wp), allocatable :: sun(:), cover(:, :), water(:, :), heating(:, :), ground(:)
  real(wp) :: thickness(layers), start
  integer :: n, k
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (sun(n), ground(n), cover(n, layers), water(n, layers), heating(n, layers))
  call fill(sun, n)
  call fill(cover, size(cover))
  call fill(water, size(water))
  call fill(heating, size(heating))
  thickness = [(100 + 9.0_wp * k, k=1, layers)]
  start = now()
  call kernel(sun, cover, water, thickness, heating, ground)
  call report(heating, size(heating), now() - start)
contains
  include '../kernels/harness.inc'
end program
