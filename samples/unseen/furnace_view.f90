! Relaxes the light exchanged by the walls of a furnace, visiting the patches in a given order.
! Each update needs the one before and reads a row of the view factors; store that matrix transposed.
module furnace_view_kernels
  implicit none
contains
  subroutine before(n, order, view, emitted, glow)
    integer, intent(in) :: n, order(n)
    real(8), intent(in) :: view(n, n), emitted(n)
    real(8), intent(inout) :: glow(n)
    real(8) :: incoming
    integer :: visit, patch, source
    do visit = 1, n
      patch = order(visit)
      incoming = 0
      do source = 1, n
        incoming = incoming + view(patch, source) * glow(source) ! HOT
      end do
      glow(patch) = min(1.5d0, emitted(patch) + 0.8d0 * incoming)
    end do
  end subroutine

  subroutine after(n, order, view, emitted, glow)
    integer, intent(in) :: n, order(n)
    real(8), intent(in) :: view(n, n), emitted(n)
    real(8), intent(inout) :: glow(n)
    real(8) :: incoming
    integer :: visit, patch, source
    do visit = 1, n
      patch = order(visit)
      incoming = 0
      do source = 1, n
        incoming = incoming + view(source, patch) * glow(source)
      end do
      glow(patch) = min(1.5d0, emitted(patch) + 0.8d0 * incoming)
    end do
  end subroutine
end module

program furnace_view
  use furnace_view_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: view(:, :), emitted(:), glow(:)
  integer, allocatable :: order(:)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (view(n, n), emitted(n))
  call fill(view, n * n)
  call fill(emitted, n)
  view = view / n
  if (use_after) view = transpose(view)
  order = [(1 + int(mod(step * 7919_8, int(n, 8))), step = 1, n)]
  glow = emitted
  start = now()
  do step = 1, 5
    call kernel(n, order, view, emitted, glow)
  end do
  call report(glow, n, now() - start)
contains
  include '../kernels/harness.inc'
end program
