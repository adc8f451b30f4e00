! Applies Jacobi rotations to the stiffness matrix of a bridge, on the way to its modes of vibration.
! Rows and columns are both rotated, and a row falls into few cache sets; pad the leading dimension.
module bridge_modes_kernels
  implicit none
  integer, parameter :: bands = 20
contains
  subroutine rotate(n, x, y, inc, c, s)
    integer, intent(in) :: n, inc
    real(8), intent(inout) :: x(*), y(*)
    real(8), intent(in) :: c, s
    real(8) :: t
    integer :: k
    do k = 1, 1 + (n - 1) * inc, inc
      t = c * x(k) - s * y(k) ! HOT
      y(k) = s * x(k) + c * y(k) ! HOT
      x(k) = t ! HOT
    end do
  end subroutine

  ! Only the entries near the diagonal are large enough to rotate away.
  subroutine sweep(n, a, lda)
    integer, intent(in) :: n, lda
    real(8), intent(inout) :: a(lda, n)
    real(8) :: theta, t, c
    integer :: p, q
    do p = 1, n - 1
      do q = p + 1, min(p + bands, n)
        if (abs(a(p, q)) < 1d-12) cycle
        theta = (a(q, q) - a(p, p)) / (2 * a(p, q))
        t = sign(1d0, theta) / (abs(theta) + sqrt(theta**2 + 1))
        c = 1 / sqrt(t**2 + 1)
        call rotate(n, a(1, p), a(1, q), 1, c, t * c)
        call rotate(n, a(p, 1), a(q, 1), lda, c, t * c) ! HOT
      end do
    end do
  end subroutine

  subroutine before(n, stiffness, diagonal)
    integer, intent(in) :: n
    real(8), intent(in) :: stiffness(n, n)
    real(8), intent(out) :: diagonal(n)
    real(8), allocatable :: work(:, :)
    integer :: i
    allocate (work(n, n))
    work(:n, :) = stiffness
    call sweep(n, work, size(work, 1)) ! HOT
    diagonal = [(work(i, i), i=1, n)]
  end subroutine

  subroutine after(n, stiffness, diagonal)
    integer, intent(in) :: n
    real(8), intent(in) :: stiffness(n, n)
    real(8), intent(out) :: diagonal(n)
    real(8), allocatable :: work(:, :)
    integer :: i
    allocate (work(n + 8, n))
    work(:n, :) = stiffness
    call sweep(n, work, size(work, 1))
    diagonal = [(work(i, i), i=1, n)]
  end subroutine
end module

program bridge_modes
  use bridge_modes_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: stiffness(:, :), diagonal(:)
  real(8) :: start
  integer :: n, i, j
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (stiffness(n, n), diagonal(n))
  call fill(diagonal, n)
  do j = 1, n
    stiffness(:, j) = [(-1d0 / (1 + (i - j)**2), i=1, n)]
    stiffness(j, j) = 4 + 20 * diagonal(j)
  end do
  start = now()
  call kernel(n, stiffness, diagonal)
  call report(diagonal, n, now() - start)
contains
  include 'harness.inc'
end program
