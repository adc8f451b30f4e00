! Finds the Joule heating of the solar corona from the curl of its magnetic field.
! The innermost loop runs over height, the last index; reverse the order of the loops.
module corona
  implicit none
  type :: box
    integer :: nx, ny, nz
    real(8) :: dx, dy
    real(8), allocatable :: dz(:), resistivity(:)
    real(8), allocatable :: bx(:, :, :), by(:, :, :), bz(:, :, :)
  end type
contains
  pure real(8) function slope(low, high, inverse_step)
    real(8), intent(in) :: low, high, inverse_step
    slope = (high - low) * inverse_step
  end function

  subroutine before(g, heat)
    type(box), intent(in) :: g
    real(8), intent(inout) :: heat(g%nx, g%ny, g%nz)
    real(8) :: jx, jy, jz
    integer :: i, j, k
    do i = 2, g%nx
      do j = 2, g%ny
        heat(i, j, 1) = 0
        do k = 2, g%nz
          jx = slope(g%bz(i, j - 1, k), g%bz(i, j, k), g%dy) - slope(g%by(i, j, k - 1), g%by(i, j, k), g%dz(k)) ! HOT
          jy = slope(g%bx(i, j, k - 1), g%bx(i, j, k), g%dz(k)) - slope(g%bz(i - 1, j, k), g%bz(i, j, k), g%dx) ! HOT
          jz = slope(g%by(i - 1, j, k), g%by(i, j, k), g%dx) - slope(g%bx(i, j - 1, k), g%bx(i, j, k), g%dy) ! HOT
          heat(i, j, k) = g%resistivity(k) * (jx**2 + jy**2 + jz**2) ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(g, heat)
    type(box), intent(in) :: g
    real(8), intent(inout) :: heat(g%nx, g%ny, g%nz)
    real(8) :: jx, jy, jz
    integer :: i, j, k
    heat(2:, 2:, 1) = 0
    do k = 2, g%nz
      do j = 2, g%ny
        do i = 2, g%nx
          jx = slope(g%bz(i, j - 1, k), g%bz(i, j, k), g%dy) - slope(g%by(i, j, k - 1), g%by(i, j, k), g%dz(k))
          jy = slope(g%bx(i, j, k - 1), g%bx(i, j, k), g%dz(k)) - slope(g%bz(i - 1, j, k), g%bz(i, j, k), g%dx)
          jz = slope(g%by(i - 1, j, k), g%by(i, j, k), g%dx) - slope(g%bx(i, j - 1, k), g%bx(i, j, k), g%dy)
          heat(i, j, k) = g%resistivity(k) * (jx**2 + jy**2 + jz**2)
        end do
      end do
    end do
  end subroutine
end module

program corona_heating
  use corona
  implicit none
  procedure(before), pointer :: kernel
  type(box) :: g
  real(8), allocatable :: heat(:, :, :)
  real(8) :: start
  integer :: n, k
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  g%nx = n
  g%ny = n
  g%nz = n
  ! The steps are kept as their inverses.
  g%dx = 2
  g%dy = 2
  g%dz = [(4 / (1 + 0.02d0 * k), k=1, n)]
  g%resistivity = [(1d-3 * k, k=1, n)]
  allocate (g%bx(n, n, n))
  allocate (heat(n, n, n), source=1d-6)
  call fill(g%bx, size(g%bx))
  g%by = 0.5d0 - g%bx**2
  g%bz = 1 + g%bx * g%by
  start = now()
  call kernel(g, heat)
  call report(heat, size(heat), now() - start)
contains
  include '../kernels/harness.inc'
end program
