! Solves the implicit diffusion of carbon into each grain of a steel, by elimination from its surface inwards.
! Boundary rows and two recurrences sit inside the loop over grains; distribute it, so that they can turn.
module grain_diffusion_model
  implicit none
contains
  subroutine before(c, pivot, mobility, influx)
    real(8), contiguous, intent(inout) :: c(:, :), pivot(:, :)
    real(8), intent(in) :: mobility(:), influx(:)
    integer :: g, r, shells
    shells = size(c, 2)
    do g = 1, size(c, 1)
      pivot(g, 1) = 1 / (1 + mobility(g))
      c(g, 1) = (c(g, 1) + influx(g)) * pivot(g, 1)
      do r = 2, shells
        pivot(g, r) = 1 / (1 + mobility(g) * (2 - mobility(g) * pivot(g, r - 1))) ! HOT
        c(g, r) = (c(g, r) + mobility(g) * c(g, r - 1)) * pivot(g, r) ! HOT
      end do
      do r = shells - 1, 1, -1
        c(g, r) = c(g, r) + mobility(g) * pivot(g, r) * c(g, r + 1) ! HOT
      end do
    end do
  end subroutine

  subroutine after(c, pivot, mobility, influx)
    real(8), contiguous, intent(inout) :: c(:, :), pivot(:, :)
    real(8), intent(in) :: mobility(:), influx(:)
    integer :: g, r, shells
    shells = size(c, 2)
    do g = 1, size(c, 1)
      pivot(g, 1) = 1 / (1 + mobility(g))
      c(g, 1) = (c(g, 1) + influx(g)) * pivot(g, 1)
    end do
    do r = 2, shells
      do g = 1, size(c, 1)
        pivot(g, r) = 1 / (1 + mobility(g) * (2 - mobility(g) * pivot(g, r - 1)))
        c(g, r) = (c(g, r) + mobility(g) * c(g, r - 1)) * pivot(g, r)
      end do
    end do
    do r = shells - 1, 1, -1
      do g = 1, size(c, 1)
        c(g, r) = c(g, r) + mobility(g) * pivot(g, r) * c(g, r + 1)
      end do
    end do
  end subroutine
end module

program grain_diffusion
  use grain_diffusion_model
  implicit none
  integer, parameter :: shells = 2500
  real(8), allocatable :: c(:, :), pivot(:, :), mobility(:), influx(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (c(n, shells), pivot(n, shells), mobility(n), influx(n))
  call fill(c, size(c))
  call fill(pivot, size(pivot))
  call fill(mobility, n)
  call fill(influx, n)
  start = now()
  call kernel(c, pivot, mobility, influx)
  call report(c, size(c), now() - start)
contains
  include '../kernels/harness.inc'
end program
