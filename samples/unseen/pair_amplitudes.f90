! Updates the pair amplitudes of a molecule's electrons from a residual that is symmetric under exchange.
! The residual is read both as stored and with its two orbital pairs swapped; tile.
module correlation
  implicit none
  integer, parameter :: tile = 32
contains
  ! The energy that lifts an electron from each occupied orbital to each virtual one.
  subroutine excitation_gaps(occupied, virtual, gap)
    integer, intent(in) :: occupied, virtual
    real(8), intent(out) :: gap(virtual, occupied)
    integer :: a, i
    do i = 1, occupied
      do a = 1, virtual
        gap(a, i) = (0.2d0 + 0.03d0 * a) - (-0.3d0 - 0.05d0 * i)
      end do
    end do
  end subroutine

  subroutine before(pairs, gap, shift, residual, t2)
    integer, intent(in) :: pairs
    real(8), intent(in) :: gap(pairs), shift, residual(pairs, pairs)
    real(8), intent(inout) :: t2(pairs, pairs)
    real(8) :: both
    integer :: ai, bj
    do bj = 1, pairs
      do ai = 1, pairs
        both = residual(ai, bj) + residual(bj, ai) ! HOT
        t2(ai, bj) = t2(ai, bj) - both / (gap(ai) + gap(bj) + shift)
      end do
    end do
  end subroutine

  subroutine after(pairs, gap, shift, residual, t2)
    integer, intent(in) :: pairs
    real(8), intent(in) :: gap(pairs), shift, residual(pairs, pairs)
    real(8), intent(inout) :: t2(pairs, pairs)
    real(8) :: both
    integer :: ai, bj, ai0, bj0
    do bj0 = 1, pairs, tile
      do ai0 = 1, pairs, tile
        do bj = bj0, min(bj0 + tile - 1, pairs)
          do ai = ai0, min(ai0 + tile - 1, pairs)
            both = residual(ai, bj) + residual(bj, ai)
            t2(ai, bj) = t2(ai, bj) - both / (gap(ai) + gap(bj) + shift)
          end do
        end do
      end do
    end do
  end subroutine
end module

program pair_amplitudes
  use correlation
  implicit none
  integer, parameter :: occupied = 16
  real(8), allocatable :: gap(:), residual(:, :), t2(:, :)
  integer :: pairs
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  pairs = occupied * n
  allocate (gap(pairs), residual(pairs, pairs), t2(pairs, pairs))
  call excitation_gaps(occupied, n, gap)
  call fill(residual, size(residual))
  call fill(t2, size(t2))
  start = now()
  call kernel(pairs, gap, 0.1d0, residual, t2)
  call report(t2, size(t2), now() - start)
contains
  include '../kernels/harness.inc'
end program
