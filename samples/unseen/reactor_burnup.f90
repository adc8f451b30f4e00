! Burns a chain of nuclides in each pin cell of a reactor core, each one breeding the next.
! Planes of 64 by 64 cells put a cell's whole chain in one cache set; pad the first dimension.
module reactor_burnup_model
  implicit none
  integer, parameter :: side = 64, nuclides = 40
contains
  subroutine burn(ld, density, flux, capture)
    integer, intent(in) :: ld
    real(8), intent(inout) :: density(ld, side, nuclides)
    real(8), intent(in) :: flux(side, side), capture(nuclides)
    real(8) :: bred, burnt
    integer :: i, j, k
    do j = 1, side
      do i = 1, side
        bred = 0
        do k = 1, nuclides
          burnt = flux(i, j) * capture(k) * density(i, j, k) ! HOT
          density(i, j, k) = density(i, j, k) - burnt + bred ! HOT
          bred = burnt
        end do
      end do
    end do
  end subroutine

  subroutine run_cycle(ld, days, inventory, flux, capture)
    integer, intent(in) :: ld, days
    real(8), intent(inout) :: inventory(side, side, nuclides)
    real(8), intent(in) :: flux(side, side), capture(nuclides)
    real(8), allocatable :: density(:, :, :)
    integer :: day
    allocate (density(ld, side, nuclides))
    density(:side, :, :) = inventory
    do day = 1, days
      call burn(ld, density, flux, capture) ! HOT
    end do
    inventory = density(:side, :, :)
  end subroutine

  subroutine before(days, inventory, flux, capture)
    integer, intent(in) :: days
    real(8), intent(inout) :: inventory(side, side, nuclides)
    real(8), intent(in) :: flux(side, side), capture(nuclides)
    call run_cycle(side, days, inventory, flux, capture) ! HOT
  end subroutine

  subroutine after(days, inventory, flux, capture)
    integer, intent(in) :: days
    real(8), intent(inout) :: inventory(side, side, nuclides)
    real(8), intent(in) :: flux(side, side), capture(nuclides)
    call run_cycle(side + 1, days, inventory, flux, capture)
  end subroutine
end module

program reactor_burnup
  use reactor_burnup_model
  implicit none
  real(8), allocatable :: inventory(:, :, :), flux(:, :), capture(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (inventory(side, side, nuclides), flux(side, side), capture(nuclides))
  call fill(inventory, size(inventory))
  call fill(flux, size(flux))
  call fill(capture, nuclides)
  capture = 0.01d0 * capture
  start = now()
  call kernel(n, inventory, flux, capture)
  call report(inventory, size(inventory), now() - start)
contains
  include '../kernels/harness.inc'
end program
