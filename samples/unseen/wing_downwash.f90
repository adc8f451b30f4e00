! Finds the lift on a wing's panels, and the downwash that they induce at every collocation point.
! The loop over points also walks a row of the influence matrix; split that part off and sum it by columns.
module vortex_lattice
  implicit none
  type :: panel
    real(8) :: span, incidence, lift, residual
  end type
  real(8), parameter :: density = 1.225d0, airspeed = 68d0
contains
  subroutine before(n, influence, circulation, wing, downwash)
    integer, intent(in) :: n
    real(8), intent(in) :: influence(n, n), circulation(n)
    type(panel), intent(inout) :: wing(n)
    real(8), intent(out) :: downwash(n)
    integer :: p, v
    do p = 1, n
      wing(p)%lift = density * airspeed * circulation(p) * wing(p)%span
      downwash(p) = 0
      do v = 1, n
        downwash(p) = downwash(p) + influence(p, v) * circulation(v) ! HOT
      end do
      wing(p)%residual = airspeed * wing(p)%incidence - downwash(p)
    end do
  end subroutine

  subroutine after(n, influence, circulation, wing, downwash)
    integer, intent(in) :: n
    real(8), intent(in) :: influence(n, n), circulation(n)
    type(panel), intent(inout) :: wing(n)
    real(8), intent(out) :: downwash(n)
    integer :: p, v
    do p = 1, n
      wing(p)%lift = density * airspeed * circulation(p) * wing(p)%span
      downwash(p) = 0
    end do
    do v = 1, n
      do p = 1, n
        downwash(p) = downwash(p) + influence(p, v) * circulation(v)
      end do
    end do
    do p = 1, n
      wing(p)%residual = airspeed * wing(p)%incidence - downwash(p)
    end do
  end subroutine
end module

program wing_downwash
  use vortex_lattice
  implicit none
  procedure(before), pointer :: kernel
  type(panel), allocatable :: wing(:)
  real(8), allocatable :: influence(:, :), circulation(:), downwash(:)
  real(8) :: start, seconds
  integer :: n, p, v, iteration
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (influence(n, n), circulation(n), downwash(n))
  wing = [(panel(11d0 / n, 0.09d0 - 0.03d0 * p / n, 0, 0), p=1, n)]
  call fill(circulation, n)
  do v = 1, n
    do p = 1, n
      influence(p, v) = 1 / (1 - 4 * real(p - v, 8)**2)
    end do
  end do
  start = now()
  do iteration = 1, 2
    call kernel(n, influence, circulation, wing, downwash)
    circulation = circulation + 0.8d0 * wing%residual
  end do
  seconds = now() - start
  downwash = downwash + wing%lift
  call report(downwash, n, seconds)
contains
  include '../kernels/harness.inc'
end program
