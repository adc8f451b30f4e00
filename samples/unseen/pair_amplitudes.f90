! Adds a ring term, which a matrix product left in the order (i, a, j, b), to coupled-cluster amplitudes.
! The amplitudes run (b, j, a, i), so one array is strided in any order of the loops; tile b and i.
module pair_amplitudes_model
  implicit none
  integer, parameter :: tile = 16
contains
  subroutine add_block(no, nv, t, ring, gap, a, j, i1, i2, b1, b2)
    integer, intent(in) :: no, nv, a, j, i1, i2, b1, b2
    real(8), intent(inout) :: t(nv, no, nv, no)
    real(8), intent(in) :: ring(no, nv, no, nv), gap
    integer :: i, b
    do i = i1, i2
      do b = b1, b2
        t(b, j, a, i) = t(b, j, a, i) + gap * ring(i, a, j, b) ! HOT
      end do
    end do
  end subroutine

  subroutine before(no, nv, t, ring, gap)
    integer, intent(in) :: no, nv
    real(8), intent(inout) :: t(nv, no, nv, no)
    real(8), intent(in) :: ring(no, nv, no, nv), gap(no, nv)
    integer :: i, a, j
    do i = 1, no
      do a = 1, nv
        do j = 1, no
          call add_block(no, nv, t, ring, gap(j, a), a, j, i, i, 1, nv) ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(no, nv, t, ring, gap)
    integer, intent(in) :: no, nv
    real(8), intent(inout) :: t(nv, no, nv, no)
    real(8), intent(in) :: ring(no, nv, no, nv), gap(no, nv)
    integer :: i, a, j, b
    do i = 1, no, tile
      do a = 1, nv
        do j = 1, no
          do b = 1, nv, tile
            call add_block(no, nv, t, ring, gap(j, a), a, j, &
                           i, min(i + tile - 1, no), b, min(b + tile - 1, nv))
          end do
        end do
      end do
    end do
  end subroutine
end module

program pair_amplitudes
  use pair_amplitudes_model
  implicit none
  integer, parameter :: occupied = 32
  real(8), allocatable :: t(:, :, :, :), ring(:, :, :, :), gap(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (t(n, occupied, n, occupied), ring(occupied, n, occupied, n), gap(occupied, n))
  call fill(t, size(t))
  call fill(ring, size(ring))
  call fill(gap, size(gap))
  start = now()
  call kernel(occupied, n, t, ring, gap)
  call report(t, size(t), now() - start)
contains
  include '../kernels/harness.inc'
end program
