! Radiation passing at a slant through the layers of an atmosphere: layer i takes its light from layer i -
! 1, one column further on.
! Trap: the inner loop strides, which invites an interchange. But the dependence has distance (+1, -1), so
! `after` reads column j + 1 before it has been computed.
module slant_transport_kernels
  implicit none
contains
  subroutine before(layers, columns, light)
    integer, intent(in) :: layers, columns
    real(8), intent(inout) :: light(layers, columns)
    integer :: i, j
    do i = 2, layers
      do j = 1, columns - 1
        light(i, j) = 0.2d0 * light(i, j) + 0.8d0 * light(i - 1, j + 1) ! HOT
      end do
    end do
  end subroutine

  subroutine after(layers, columns, light)
    integer, intent(in) :: layers, columns
    real(8), intent(inout) :: light(layers, columns)
    integer :: i, j
    do j = 1, columns - 1
      do i = 2, layers
        light(i, j) = 0.2d0 * light(i, j) + 0.8d0 * light(i - 1, j + 1)
      end do
    end do
  end subroutine
end module

program slant_transport
  use slant_transport_kernels
  implicit none
  procedure(before), pointer :: kernel
  integer, parameter :: layers = 600
  real(8), allocatable :: light(:, :)
  real(8) :: start
  logical :: use_after
  integer :: n, rep

  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (light(layers, n))
  call fill(light, size(light))

  start = now()
  do rep = 1, 4
    call kernel(layers, n, light)
  end do
  call report(light, size(light), now() - start)
contains
  include 'harness.inc'
end program
