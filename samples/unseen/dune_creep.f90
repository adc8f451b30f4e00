! Lets the sand of a dune field creep down the slope, along the wind and across it.
! Fusing the two sweeps is tempting but illegal: the fluxes of a row need the old heights of the row before it.
module aeolian
  implicit none
  type dune_field
    integer :: nx, ny
    real(8), allocatable :: height(:, :), along(:, :), across(:, :)
  end type
  real(8), parameter :: creep = 0.15d0, wind_drift = 0.02d0
contains
  pure real(8) function sand_flux(upwind, downwind, drift)
    real(8), intent(in) :: upwind, downwind, drift
    sand_flux = creep * (upwind - downwind) + drift * upwind
  end function

  subroutine before(f)
    type(dune_field), intent(inout) :: f
    integer :: i, j
    associate (h => f%height, qx => f%along, qy => f%across)
      do j = 2, f%ny - 1
        do i = 2, f%nx - 1
          qx(i, j) = sand_flux(h(i, j), h(i + 1, j), wind_drift) ! HOT
          qy(i, j) = sand_flux(h(i, j - 1), h(i, j), 0d0) ! HOT
        end do
      end do
      do j = 2, f%ny - 1
        do i = 2, f%nx - 1
          h(i, j) = h(i, j) + qx(i - 1, j) - qx(i, j) + qy(i, j) - qy(i, j + 1) ! HOT
        end do
      end do
    end associate
  end subroutine

  subroutine after(f)
    type(dune_field), intent(inout) :: f
    integer :: i, j
    associate (h => f%height, qx => f%along, qy => f%across)
      do j = 2, f%ny - 1
        do i = 2, f%nx - 1
          qx(i, j) = sand_flux(h(i, j), h(i + 1, j), wind_drift)
          qy(i, j) = sand_flux(h(i, j - 1), h(i, j), 0d0)
          h(i, j) = h(i, j) + qx(i - 1, j) - qx(i, j) + qy(i, j) - qy(i, j + 1)
        end do
      end do
    end associate
  end subroutine
end module

program dune_creep
  use aeolian
  implicit none
  type(dune_field) :: field
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  field%nx = n
  field%ny = n
  allocate (field%height(n, n))
  allocate (field%along(n, n), field%across(n, n), source=0d0)
  call fill(field%height, n * n)
  start = now()
  call kernel(field)
  call report(field%height, n * n, now() - start)
contains
  include '../kernels/harness.inc'
end program
