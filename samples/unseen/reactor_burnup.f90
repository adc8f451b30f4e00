! Normalizes the neutron flux of each node of a reactor core, and adds it to the history of each energy group.
! One loop serves arrays of opposite order; move the history into a loop of its own, with the nodes inside.
module reactor_burnup_kernels
  implicit none
  type :: core
    integer :: nodes, groups
    ! By group and node.
    real(8), allocatable :: spectrum(:, :)
    ! By node and group.
    real(8), allocatable :: fluence(:, :), captures(:, :), poison(:, :)
    real(8), allocatable :: power(:), shape(:), sigma(:)
  end type
contains
  subroutine before(c, dt)
    type(core), intent(inout) :: c
    real(8), intent(in) :: dt
    real(8) :: dose
    integer :: node, g
    do node = 1, c%nodes
      do g = 1, c%groups
        c%spectrum(g, node) = c%spectrum(g, node) * c%power(node)
        dose = dt * c%power(node) * c%shape(g)
        c%fluence(node, g) = c%fluence(node, g) + dose ! HOT
        c%captures(node, g) = c%captures(node, g) + dose * c%sigma(g) * c%poison(node, g) ! HOT
      end do
    end do
  end subroutine

  subroutine after(c, dt)
    type(core), intent(inout) :: c
    real(8), intent(in) :: dt
    real(8) :: dose
    integer :: node, g
    do node = 1, c%nodes
      do g = 1, c%groups
        c%spectrum(g, node) = c%spectrum(g, node) * c%power(node)
      end do
    end do
    do g = 1, c%groups
      do node = 1, c%nodes
        dose = dt * c%power(node) * c%shape(g)
        c%fluence(node, g) = c%fluence(node, g) + dose
        c%captures(node, g) = c%captures(node, g) + dose * c%sigma(g) * c%poison(node, g)
      end do
    end do
  end subroutine
end module

program reactor_burnup
  use reactor_burnup_kernels
  implicit none
  integer, parameter :: groups = 1968
  procedure(before), pointer :: kernel
  type(core) :: c
  real(8) :: start, seconds
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  c%nodes = n
  c%groups = groups
  allocate (c%spectrum(groups, n), c%poison(n, groups), c%power(n), c%shape(groups), c%sigma(groups))
  allocate (c%fluence(n, groups), c%captures(n, groups), source=0.5d0)
  call fill(c%spectrum, n * groups)
  call fill(c%poison, n * groups)
  call fill(c%power, n)
  call fill(c%shape, groups)
  c%sigma = 2 - c%shape
  start = now()
  call kernel(c, 30d0)
  seconds = now() - start
  call report([sum(c%fluence), sum(c%spectrum), sum(c%captures, dim=1)], groups + 2, seconds)
contains
  include '../kernels/harness.inc'
end program
