! Ages the larvae of a reef survey through a series of tides, each fed by the ocean cell that it sits in.
! The larvae are listed in the order of release, so their cells are scattered; sort them by cell.
module reef_larvae_model
  implicit none
  integer, parameter :: tides = 16, phases = 8
  type larva
    integer :: cell, tag
    real(8) :: mass
  end type
contains
  subroutine grow(brood, ocean)
    type(larva), intent(inout) :: brood(:)
    real(8), intent(in) :: ocean(phases, *)
    real(8) :: meal, share, biomass
    integer :: tide, i
    share = 1
    do tide = 1, tides
      biomass = 0
      do i = 1, size(brood)
        meal = ocean(1 + mod(tide, phases), brood(i)%cell) ! HOT
        if (meal > 0.4d0) then
          brood(i)%mass = brood(i)%mass + share * meal / (1 + meal)
        else
          brood(i)%mass = 0.9d0 * brood(i)%mass
        end if
        biomass = biomass + brood(i)%mass
      end do
      share = size(brood) / (size(brood) + biomass)
    end do
  end subroutine

  subroutine before(brood, ocean, cells)
    type(larva), intent(inout) :: brood(:)
    integer, intent(in) :: cells
    real(8), intent(in) :: ocean(phases, cells)
    call grow(brood, ocean) ! HOT
  end subroutine

  subroutine after(brood, ocean, cells)
    type(larva), intent(inout) :: brood(:)
    integer, intent(in) :: cells
    real(8), intent(in) :: ocean(phases, cells)
    type(larva), allocatable :: sorted(:)
    integer, allocatable :: last(:)
    integer :: i, b
    allocate (sorted(size(brood)))
    allocate (last(0:cells + 1), source=0)
    do i = 1, size(brood)
      b = brood(i)%cell + 1
      last(b) = last(b) + 1
    end do
    do b = 1, ubound(last, 1)
      last(b) = last(b) + last(b - 1)
    end do
    do i = 1, size(brood)
      b = brood(i)%cell
      last(b) = last(b) + 1
      sorted(last(b)) = brood(i)
    end do
    call grow(sorted, ocean)
    do i = 1, size(brood)
      brood(sorted(i)%tag)%mass = sorted(i)%mass
    end do
  end subroutine
end module

program reef_larvae
  use reef_larvae_model
  implicit none
  type(larva), allocatable :: brood(:)
  real(8), allocatable :: ocean(:, :), mass(:)
  real(8) :: seconds
  integer(8) :: state
  integer :: i
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (brood(n), ocean(phases, n), mass(n))
  call fill(ocean, size(ocean))
  state = 1
  do i = 1, n
    state = mod(state * 48271, 2147483647_8)
    brood(i) = larva(1 + int(mod(state, int(n, 8))), i, 0.1d0)
  end do
  start = now()
  call kernel(brood, ocean, n)
  seconds = now() - start
  mass(:) = brood%mass
  call report(mass, n, seconds)
contains
  include '../kernels/harness.inc'
end program
