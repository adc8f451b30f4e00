! Turns the x-pencils of a channel flow into z-pencils for the next transform, damping the high modes.
! The copy swaps the first and the last index, so one side is strided in any order; tile those two loops.
module channel_pencils_model
  implicit none
  integer, parameter :: tile = 120
contains
  subroutine before(nx, ny, nz, xpencil, zpencil, damping)
    integer, intent(in) :: nx, ny, nz
    real(8), intent(in) :: xpencil(nx, ny, nz), damping(nx)
    real(8), intent(inout) :: zpencil(nz, ny, nx)
    integer :: i, j, k
    do j = 1, ny
      do k = 1, nz
        do i = 1, nx
          zpencil(k, j, i) = damping(i) * xpencil(i, j, k) ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(nx, ny, nz, xpencil, zpencil, damping)
    integer, intent(in) :: nx, ny, nz
    real(8), intent(in) :: xpencil(nx, ny, nz), damping(nx)
    real(8), intent(inout) :: zpencil(nz, ny, nx)
    integer :: i, j, k, i0, k0
    do j = 1, ny
      do i0 = 1, nx, tile
        do k0 = 1, nz, tile
          do k = k0, min(k0 + tile - 1, nz)
            do i = i0, min(i0 + tile - 1, nx)
              zpencil(k, j, i) = damping(i) * xpencil(i, j, k)
            end do
          end do
        end do
      end do
    end do
  end subroutine
end module

program channel_pencils
  use channel_pencils_model
  implicit none
  integer, parameter :: ny = 3, nz = 160
  real(8), allocatable :: xpencil(:, :, :), zpencil(:, :, :), damping(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (xpencil(n, ny, nz), zpencil(nz, ny, n), damping(n))
  call fill(xpencil, size(xpencil))
  call fill(zpencil, size(zpencil))
  call fill(damping, n)
  start = now()
  call kernel(n, ny, nz, xpencil, zpencil, damping)
  call report(zpencil, size(zpencil), now() - start)
contains
  include '../kernels/harness.inc'
end program
