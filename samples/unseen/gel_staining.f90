! Lets dye settle through a block of gel, column by column, with two buffers that swap after each step.
! A layer is 64 by 64 doubles, so all the points of a column share a cache set; pad the layers.
module gel_staining_model
  implicit none
  integer, parameter :: side = 64, depth = 28
contains
  subroutine settle(old, new, stride, supply)
    integer, intent(in) :: stride
    real(8), intent(in) :: old(stride, *), supply
    real(8), intent(inout) :: new(stride, *)
    real(8) :: falling
    integer :: k
    falling = supply
    do k = 1, depth
      new(1, k) = 0.8d0 * old(1, k) + falling ! HOT
      falling = 0.2d0 * old(1, k) ! HOT
    end do
  end subroutine

  subroutine stain(layer, steps, dye)
    integer, intent(in) :: layer, steps
    real(8), intent(inout) :: dye(side * side, depth)
    real(8), allocatable :: old(:, :), new(:, :), spare(:, :)
    integer :: step, column
    allocate (old(layer, depth), new(layer, depth))
    old(:side * side, :) = dye
    do step = 1, steps
      do column = 1, side * side
        call settle(old(column, 1), new(column, 1), layer, 0.01d0 * mod(column + step, 8)) ! HOT
      end do
      call move_alloc(old, spare)
      call move_alloc(new, old)
      call move_alloc(spare, new)
    end do
    dye = old(:side * side, :)
  end subroutine

  subroutine before(steps, dye)
    integer, intent(in) :: steps
    real(8), intent(inout) :: dye(side * side, depth)
    call stain(side * side, steps, dye) ! HOT
  end subroutine

  subroutine after(steps, dye)
    integer, intent(in) :: steps
    real(8), intent(inout) :: dye(side * side, depth)
    call stain(side * side + 8, steps, dye)
  end subroutine
end module

program gel_staining
  use gel_staining_model
  implicit none
  real(8), allocatable :: dye(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (dye(side * side, depth))
  call fill(dye, size(dye))
  start = now()
  call kernel(n, dye)
  call report(dye, size(dye), now() - start)
contains
  include '../kernels/harness.inc'
end program
