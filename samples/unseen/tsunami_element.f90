! Adds up the squared surface slope of a tsunami at the nodes of each spectral element.
! Healthy: the derivatives read rows of 10 by 10 blocks that stay in L1, and the elements come in order.
module tsunami_element_kernels
  implicit none
  integer, parameter :: nodes = 10
contains
  subroutine add_slope(d, head, slope)
    real(8), intent(in) :: d(nodes, nodes), head(nodes, nodes)
    real(8), intent(inout) :: slope(nodes, nodes)
    real(8) :: along, across
    integer :: i, j, m
    do j = 1, nodes
      do i = 1, nodes
        along = 0
        across = 0
        do m = 1, nodes
          along = along + d(i, m) * head(m, j) ! HOT
          across = across + d(j, m) * head(i, m) ! HOT
        end do
        slope(i, j) = slope(i, j) + along**2 + across**2
      end do
    end do
  end subroutine

  subroutine before(elements, d, head, slope)
    integer, intent(in) :: elements
    real(8), intent(in) :: d(nodes, nodes), head(nodes, nodes, elements)
    real(8), intent(inout) :: slope(nodes, nodes, elements)
    integer :: e
    do e = 1, elements
      call add_slope(d, head(:, :, e), slope(:, :, e))
    end do
  end subroutine

  subroutine after(elements, d, head, slope)
    integer, intent(in) :: elements
    real(8), intent(in) :: d(nodes, nodes), head(nodes, nodes, elements)
    real(8), intent(inout) :: slope(nodes, nodes, elements)
    integer :: e
    do e = 1, elements
      call add_slope(d, head(:, :, e), slope(:, :, e))
    end do
  end subroutine
end module

program tsunami_element
  use tsunami_element_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: head(:, :, :), slope(:, :, :)
  real(8) :: d(nodes, nodes)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (head(nodes, nodes, n), slope(nodes, nodes, n))
  call fill(d, size(d))
  call fill(head, size(head))
  slope = 0
  start = now()
  do step = 1, 30
    call kernel(n, d, head, slope)
  end do
  call report(slope, size(slope), now() - start)
contains
  include '../kernels/harness.inc'
end program
