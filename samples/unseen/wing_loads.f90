! Sums the pressure on the panels of a wing into lift, drag, side force and pitching moment.
! Each total reads every panel again; fuse the loops.
module wing_loads_model
  implicit none
  integer, parameter :: px = 1, pz = 3, nx = 4, ny = 5, nz = 6, area = 7, cp = 8
contains
  pure real(8) function force(panel, axis)
    real(8), intent(in) :: panel(8)
    integer, intent(in) :: axis
    force = -panel(cp) * panel(area) * panel(axis)
  end function

  subroutine before(n, panels, loads)
    integer, intent(in) :: n
    real(8), intent(in) :: panels(8, n)
    real(8), intent(out) :: loads(4)
    integer :: p
    loads = 0
    do p = 1, n
      loads(1) = loads(1) + force(panels(:, p), nz) ! HOT
    end do
    do p = 1, n
      loads(2) = loads(2) + force(panels(:, p), nx) ! HOT
    end do
    do p = 1, n
      loads(3) = loads(3) + force(panels(:, p), ny) ! HOT
    end do
    do p = 1, n
      loads(4) = loads(4) + force(panels(:, p), nz) * panels(px, p) ! HOT
    end do
  end subroutine

  subroutine after(n, panels, loads)
    integer, intent(in) :: n
    real(8), intent(in) :: panels(8, n)
    real(8), intent(out) :: loads(4)
    integer :: p
    loads = 0
    do p = 1, n
      loads(1) = loads(1) + force(panels(:, p), nz)
      loads(2) = loads(2) + force(panels(:, p), nx)
      loads(3) = loads(3) + force(panels(:, p), ny)
      loads(4) = loads(4) + force(panels(:, p), nz) * panels(px, p)
    end do
  end subroutine
end module

program wing_loads
  use wing_loads_model
  implicit none
  real(8), allocatable :: panels(:, :), loads(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (panels(8, n), loads(4))
  call fill(panels, size(panels))
  call fill(loads, size(loads))
  start = now()
  call kernel(n, panels, loads)
  call report(loads, size(loads), now() - start)
contains
  include '../kernels/harness.inc'
end program
