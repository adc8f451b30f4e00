! Takes the snowpack of a mountain range through one day of a degree-day model.
! Each process sweeps the whole grid; fuse the sweeps.
module snowpack
  implicit none
  real(8), parameter :: melt_factor = 2d-3, retention = 0.3d0, drainage = 0.6d0
contains
  subroutine before(nx, ny, snowfall, warmth, ice, water, flow)
    integer, intent(in) :: nx, ny
    real(8), intent(in) :: snowfall, warmth(nx, ny)
    real(8), intent(inout) :: ice(nx, ny), water(nx, ny), flow(nx, ny)
    integer :: i, j
    do j = 1, ny
      do i = 1, nx
        flow(i, j) = min(melt_factor * warmth(i, j), ice(i, j)) ! HOT
      end do
    end do
    do j = 1, ny
      do i = 1, nx
        ice(i, j) = ice(i, j) + snowfall - flow(i, j) ! HOT
      end do
    end do
    water = water + flow ! HOT
    do j = 1, ny
      do i = 1, nx
        flow(i, j) = drainage * max(water(i, j) - retention * ice(i, j), 0d0) ! HOT
      end do
    end do
    water = water - flow ! HOT
  end subroutine

  subroutine after(nx, ny, snowfall, warmth, ice, water, flow)
    integer, intent(in) :: nx, ny
    real(8), intent(in) :: snowfall, warmth(nx, ny)
    real(8), intent(inout) :: ice(nx, ny), water(nx, ny), flow(nx, ny)
    integer :: i, j
    do j = 1, ny
      do i = 1, nx
        flow(i, j) = min(melt_factor * warmth(i, j), ice(i, j))
        ice(i, j) = ice(i, j) + snowfall - flow(i, j)
        water(i, j) = water(i, j) + flow(i, j)
        flow(i, j) = drainage * max(water(i, j) - retention * ice(i, j), 0d0)
        water(i, j) = water(i, j) - flow(i, j)
      end do
    end do
  end subroutine
end module

program snow_melt
  use snowpack
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: warmth(:, :), ice(:, :), water(:, :), flow(:, :)
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (warmth(n, n), ice(n, n))
  allocate (water(n, n), flow(n, n), source=0.1d0)
  call fill(warmth, size(warmth))
  call fill(ice, size(ice))
  start = now()
  call kernel(n, n, 4d-3, warmth, ice, water, flow)
  call report(water, size(water), now() - start)
contains
  include '../kernels/harness.inc'
end program
