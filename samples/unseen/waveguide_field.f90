! Advances the magnetic field in a waveguide on a staggered grid, with a lossy layer at one end.
! The nest runs i, j, k from outside in, as in C; interchange it into k, j, i.
module waveguide_field_kernels
  implicit none
contains
  subroutine before(n, loss, ex, ey, ez, hx, hy)
    integer, intent(in) :: n
    real(8), intent(in) :: loss
    real(8), intent(in), dimension(0:n, 0:n, 0:n) :: ex, ey, ez
    real(8), intent(inout), dimension(0:n, 0:n, 0:n) :: hx, hy
    real(8) :: keep, curl
    integer :: i, j, k
    do i = 0, n - 1
      keep = 1 - loss * max(0, 10 - i)
      do j = 0, n - 1
        do k = 0, n - 1
          curl = ez(i, j + 1, k) - ez(i, j, k) - ey(i, j, k + 1) + ey(i, j, k) ! HOT
          hx(i, j, k) = keep * hx(i, j, k) - 0.5d0 * curl ! HOT
          curl = ex(i, j, k + 1) - ex(i, j, k) - ez(i + 1, j, k) + ez(i, j, k) ! HOT
          hy(i, j, k) = keep * hy(i, j, k) - 0.5d0 * curl ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(n, loss, ex, ey, ez, hx, hy)
    integer, intent(in) :: n
    real(8), intent(in) :: loss
    real(8), intent(in), dimension(0:n, 0:n, 0:n) :: ex, ey, ez
    real(8), intent(inout), dimension(0:n, 0:n, 0:n) :: hx, hy
    real(8) :: keep, curl
    integer :: i, j, k
    do k = 0, n - 1
      do j = 0, n - 1
        do i = 0, n - 1
          keep = 1 - loss * max(0, 10 - i)
          curl = ez(i, j + 1, k) - ez(i, j, k) - ey(i, j, k + 1) + ey(i, j, k)
          hx(i, j, k) = keep * hx(i, j, k) - 0.5d0 * curl
          curl = ex(i, j, k + 1) - ex(i, j, k) - ez(i + 1, j, k) + ez(i, j, k)
          hy(i, j, k) = keep * hy(i, j, k) - 0.5d0 * curl
        end do
      end do
    end do
  end subroutine
end module

program waveguide_field
  use waveguide_field_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: e(:, :, :, :), h(:, :, :, :)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (e(0:n, 0:n, 0:n, 3), h(0:n, 0:n, 0:n, 2))
  call fill(e, size(e))
  call fill(h, size(h))
  start = now()
  do step = 1, 3
    call kernel(n, 0.02d0, e(:, :, :, 1), e(:, :, :, 2), e(:, :, :, 3), h(:, :, :, 1), h(:, :, :, 2))
  end do
  call report(h, size(h), now() - start)
contains
  include '../kernels/harness.inc'
end program
