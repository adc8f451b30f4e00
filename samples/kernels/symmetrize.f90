! The symmetric part of a square matrix, S = (A + A^T) / 2.
! Problem: A is read both by columns and by rows, so either loop order strides. Fix: tile both loops.
module symmetrize_kernels
  implicit none
contains
  subroutine before(n, a, s)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n, n)
    real(8), intent(out) :: s(n, n)
    integer :: i, j
    do j = 1, n
      do i = 1, n
        s(i, j) = 0.5d0 * (a(i, j) + a(j, i)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, a, s)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n, n)
    real(8), intent(out) :: s(n, n)
    integer, parameter :: tile = 64
    integer :: i, j, ii, jj
    do jj = 1, n, tile
      do ii = 1, n, tile
        do j = jj, min(jj + tile - 1, n)
          do i = ii, min(ii + tile - 1, n)
            s(i, j) = 0.5d0 * (a(i, j) + a(j, i))
          end do
        end do
      end do
    end do
  end subroutine
end module

program symmetrize
  use symmetrize_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: a(:, :), s(:, :)
  real(8) :: start
  logical :: use_after
  integer :: n, rep

  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (a(n, n), s(n, n))
  call fill(a, size(a))
  call fill(s, size(s))

  start = now()
  do rep = 1, 3
    call kernel(n, a, s)
  end do
  call report(s, size(s), now() - start)
contains
  include 'harness.inc'
end program
