! Computes the radial drift of a plasma from its electric potential.
! The innermost loop runs over the last index; interchange the loops.
module tokamak_drift_model
  implicit none
contains
  pure real(8) function drift(ahead, behind, field)
    real(8), intent(in) :: ahead, behind, field
    drift = 0.5d0 * (behind - ahead) * field
  end function

  subroutine before(n, phi, field, v)
    integer, intent(in) :: n
    real(8), intent(in) :: phi(n, 0:n + 1, n), field(n)
    real(8), intent(inout) :: v(n, n, n)
    integer :: ir, it, ip
    do ir = 2, n - 1
      do it = 1, n
        do ip = 1, n
          v(ir, it, ip) = drift(phi(ir, it + 1, ip), phi(ir, it - 1, ip), field(ir)) ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(n, phi, field, v)
    integer, intent(in) :: n
    real(8), intent(in) :: phi(n, 0:n + 1, n), field(n)
    real(8), intent(inout) :: v(n, n, n)
    integer :: ir, it, ip
    do ip = 1, n
      do it = 1, n
        do ir = 2, n - 1
          v(ir, it, ip) = drift(phi(ir, it + 1, ip), phi(ir, it - 1, ip), field(ir))
        end do
      end do
    end do
  end subroutine
end module

program tokamak_drift
  use tokamak_drift_model
  implicit none
  real(8), allocatable :: phi(:, :, :), field(:), v(:, :, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (phi(n, n + 2, n), field(n), v(n, n, n))
  call fill(phi, size(phi))
  call fill(field, size(field))
  call fill(v, size(v))
  start = now()
  call kernel(n, phi, field, v)
  call report(v, size(v), now() - start)
contains
  include '../kernels/harness.inc'
end program
