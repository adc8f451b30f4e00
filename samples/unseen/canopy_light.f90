! Attenuates sunlight down through the leaf layers of each forest plot.
! The layer loop, in a callee, strides over plots; interchange, with one beam per plot.
module canopy_light_kernels
  implicit none
contains
  subroutine descend(leaf, heat, p, beam)
    real(8), intent(in) :: leaf(:, :)
    real(8), intent(inout) :: heat(:, :), beam
    integer, intent(in) :: p
    integer :: k
    do k = 1, size(leaf, 2)
      heat(p, k) = heat(p, k) + beam * leaf(p, k) ! HOT
      beam = beam * (1 - 0.02d0 * leaf(p, k)) ! HOT
    end do
  end subroutine

  subroutine before(leaf, heat)
    real(8), intent(in) :: leaf(:, :)
    real(8), intent(inout) :: heat(:, :)
    real(8) :: beam
    integer :: p
    do p = 1, size(leaf, 1)
      beam = 1
      call descend(leaf, heat, p, beam) ! HOT
    end do
  end subroutine

  subroutine after(leaf, heat)
    real(8), intent(in) :: leaf(:, :)
    real(8), intent(inout) :: heat(:, :)
    real(8) :: beam(size(leaf, 1))
    integer :: p, k
    beam = 1
    do k = 1, size(leaf, 2)
      do p = 1, size(leaf, 1)
        heat(p, k) = heat(p, k) + beam(p) * leaf(p, k)
        beam(p) = beam(p) * (1 - 0.02d0 * leaf(p, k))
      end do
    end do
  end subroutine
end module

program canopy_light
  use canopy_light_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: leaf(:, :), heat(:, :)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (leaf(n, 80), heat(n, 80))
  call fill(leaf, 80 * n)
  heat = 0
  start = now()
  do step = 1, 5
    call kernel(leaf, heat)
  end do
  call report(heat, 80 * n, now() - start)
contains
  include '../kernels/harness.inc'
end program
