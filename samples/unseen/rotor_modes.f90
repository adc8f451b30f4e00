! Applies a sweep of plane rotations to the mode shapes of a rotor, as a QR iteration does.
! Each rotation mixes two rows through a strided routine; interchange, to take a column through all rotations.
module rotor_modes_kernels
  implicit none
contains
  subroutine rotate(count, x, y, c, s)
    integer, intent(in) :: count
    real(8), intent(inout) :: x(:), y(:)
    real(8), intent(in) :: c, s
    real(8) :: held
    integer :: k
    do k = 1, count
      held = c * x(k) + s * y(k) ! HOT
      y(k) = c * y(k) - s * x(k) ! HOT
      x(k) = held ! HOT
    end do
  end subroutine

  subroutine before(first, cosine, sine, shapes)
    integer, intent(in) :: first
    real(8), intent(in) :: cosine(:), sine(:)
    real(8), intent(inout) :: shapes(:, :)
    integer :: p
    do p = first, size(shapes, 1) - 1, 2
      call rotate(size(shapes, 2), shapes(p, :), shapes(p + 1, :), cosine(p), sine(p)) ! HOT
    end do
  end subroutine

  subroutine after(first, cosine, sine, shapes)
    integer, intent(in) :: first
    real(8), intent(in) :: cosine(:), sine(:)
    real(8), intent(inout) :: shapes(:, :)
    real(8) :: held
    integer :: p, k
    do k = 1, size(shapes, 2)
      do p = first, size(shapes, 1) - 1, 2
        held = cosine(p) * shapes(p, k) + sine(p) * shapes(p + 1, k)
        shapes(p + 1, k) = cosine(p) * shapes(p + 1, k) - sine(p) * shapes(p, k)
        shapes(p, k) = held
      end do
    end do
  end subroutine
end module

program rotor_modes
  use rotor_modes_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: shapes(:, :), cosine(:), sine(:)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (shapes(n, 3 * n), sine(n))
  call fill(shapes, 3 * n * n)
  call fill(sine, n)
  cosine = sqrt(1 - sine**2)
  start = now()
  do step = 1, 6
    call kernel(1 + mod(step, 2), cosine, sine, shapes)
  end do
  call report(shapes, 3 * n * n, now() - start)
contains
  include '../kernels/harness.inc'
end program
