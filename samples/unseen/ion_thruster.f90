! Deposits the charge and current of the ions in a plasma thruster on the nearest cells of its mesh.
! The ions are stored in no order, so each one lands on a cold cell; sort them by cell.
module ion_thruster_model
  implicit none
  integer, parameter :: cells = 160**3
  type :: ion
    integer :: cell
    real(4) :: share, speed
  end type
  ! Once the ions are sorted, run r of the cells holds ions(first(r):first(r + 1) - 1).
  type :: plume
    type(ion), allocatable :: ions(:)
    integer, allocatable :: first(:)
  end type
contains
  subroutine deposit(p, mesh)
    type(ion), intent(in) :: p
    real(8), intent(inout) :: mesh(2, cells + 1)
    mesh(1, p%cell) = mesh(1, p%cell) + p%share ! HOT
    mesh(2, p%cell) = mesh(2, p%cell) + p%share * p%speed ! HOT
    mesh(1, p%cell + 1) = mesh(1, p%cell + 1) + (1 - p%share) ! HOT
    mesh(2, p%cell + 1) = mesh(2, p%cell + 1) + (1 - p%share) * p%speed ! HOT
  end subroutine

  subroutine before(gas, mesh)
    type(plume), intent(in) :: gas
    real(8), intent(inout) :: mesh(2, cells + 1)
    integer :: p
    do p = 1, size(gas%ions)
      call deposit(gas%ions(p), mesh) ! HOT
    end do
  end subroutine

  subroutine after(gas, mesh)
    type(plume), intent(in) :: gas
    real(8), intent(inout) :: mesh(2, cells + 1)
    integer :: r, p
    do r = 0, ubound(gas%first, 1) - 1
      do p = gas%first(r), gas%first(r + 1) - 1
        call deposit(gas%ions(p), mesh)
      end do
    end do
  end subroutine

  ! A counting sort into runs of 16 cells.
  subroutine sort_by_cell(ions, first)
    type(ion), allocatable, intent(inout) :: ions(:)
    integer, allocatable, intent(out) :: first(:)
    type(ion), allocatable :: sorted(:)
    integer :: p, r
    allocate (sorted(size(ions)), first(0:cells / 16 + 1))
    first = 0
    first(0) = 1
    do p = 1, size(ions)
      r = ions(p)%cell / 16
      first(r) = first(r) + 1
    end do
    do r = 1, ubound(first, 1)
      first(r) = first(r) + first(r - 1)
    end do
    do p = 1, size(ions)
      r = ions(p)%cell / 16
      first(r) = first(r) - 1
      sorted(first(r)) = ions(p)
    end do
    call move_alloc(sorted, ions)
  end subroutine
end module

program ion_thruster
  use ion_thruster_model
  implicit none
  type(plume) :: gas
  real(8), allocatable :: mesh(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer(8) :: seed
  integer :: n, p
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (gas%ions(n), mesh(2, cells + 1))
  call fill(mesh, size(mesh))
  seed = 5
  do p = 1, n
    seed = mod(seed * 48271, 2147483647_8)
    gas%ions(p) = ion(1 + int(mod(seed, int(cells, 8))), mod(p, 64) / 64.0, mod(p, 37) / 32.0)
  end do
  if (use_after) call sort_by_cell(gas%ions, gas%first)
  start = now()
  call kernel(gas, mesh)
  call report(mesh, size(mesh), now() - start)
contains
  include '../kernels/harness.inc'
end program
