! Rotates the atoms of a crystal by a 3 by 3 matrix, step after step.
! Healthy: the short inner loop crosses columns, but of a tiny matrix; the twins are the same.
module crystal_rotate_kernels
  implicit none
contains
  subroutine before(n, rot, pos)
    integer, intent(in) :: n
    real(8), intent(in) :: rot(3, 3)
    real(8), intent(inout) :: pos(3, n)
    real(8) :: old(3)
    integer :: a, i
    do a = 1, n
      old = pos(:, a) ! HOT
      do i = 1, 3
        pos(i, a) = sum(rot(i, :) * old) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, rot, pos)
    integer, intent(in) :: n
    real(8), intent(in) :: rot(3, 3)
    real(8), intent(inout) :: pos(3, n)
    real(8) :: old(3)
    integer :: a, i
    do a = 1, n
      old = pos(:, a)
      do i = 1, 3
        pos(i, a) = sum(rot(i, :) * old)
      end do
    end do
  end subroutine
end module

program crystal_rotate
  use crystal_rotate_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: pos(:, :)
  real(8) :: rot(3, 3)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (pos(3, n))
  call fill(pos, 3 * n)
  rot = reshape([0.6d0, 0.8d0, 0d0, -0.8d0, 0.6d0, 0d0, 0d0, 0d0, 1d0], [3, 3])
  start = now()
  do step = 1, 400
    call kernel(n, rot, pos)
  end do
  call report(pos, 3 * n, now() - start)
contains
  include '../kernels/harness.inc'
end program
