! Moves the sand of a dune field: first the flux from the slopes, then the height from the flux.
! Fusing the two sweeps is tempting but illegal: the time step depends on the largest flux of the whole field.
module dune_migration_kernels
  implicit none
  integer, parameter :: steps = 2
  type :: wind
    real(8) :: capacity = 0.2d0, speed_up = 0.4d0, creep = 0.15d0
  end type
contains
  pure real(8) function sand_flux(w, upwind, here, downwind)
    type(wind), intent(in) :: w
    real(8), intent(in) :: upwind, here, downwind
    sand_flux = w%capacity * (1 + w%speed_up * (here - upwind)) - w%creep * (downwind - here)
  end function

  ! The wind blows along the second index.
  subroutine before(nx, ny, w, height, flux)
    integer, intent(in) :: nx, ny
    type(wind), intent(in) :: w
    real(8), intent(inout) :: height(nx, 0:ny + 1), flux(nx, 0:ny)
    real(8) :: peak
    integer :: i, j, step
    do step = 1, steps
      flux(:, 0) = w%capacity
      peak = w%capacity
      do j = 1, ny
        do i = 1, nx
          flux(i, j) = sand_flux(w, height(i, j - 1), height(i, j), height(i, j + 1)) ! HOT
          peak = max(peak, abs(flux(i, j)))
        end do
      end do
      do j = 1, ny
        do i = 1, nx
          height(i, j) = max(height(i, j) - 0.1d0 / peak * (flux(i, j) - flux(i, j - 1)), 0d0) ! HOT
        end do
      end do
      height(:, ny + 1) = height(:, ny)
    end do
  end subroutine

  subroutine after(nx, ny, w, height, flux)
    integer, intent(in) :: nx, ny
    type(wind), intent(in) :: w
    real(8), intent(inout) :: height(nx, 0:ny + 1), flux(nx, 0:ny)
    real(8) :: peak
    integer :: i, j, step
    do step = 1, steps
      flux(:, 0) = w%capacity
      peak = w%capacity
      do j = 1, ny
        do i = 1, nx
          flux(i, j) = sand_flux(w, height(i, j - 1), height(i, j), height(i, j + 1))
          peak = max(peak, abs(flux(i, j)))
          height(i, j) = max(height(i, j) - 0.1d0 / peak * (flux(i, j) - flux(i, j - 1)), 0d0)
        end do
      end do
      height(:, ny + 1) = height(:, ny)
    end do
  end subroutine
end module

program dune_migration
  use dune_migration_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: height(:, :), flux(:, :)
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (height(n, 0:n + 1))
  allocate (flux(n, 0:n), source=0.2d0)
  call fill(height, size(height))
  start = now()
  call kernel(n, n, wind(), height, flux)
  call report(height, size(height), now() - start)
contains
  include '../kernels/harness.inc'
end program
