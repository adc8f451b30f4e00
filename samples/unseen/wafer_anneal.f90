! Diffuses dopant along the second axis of a wafer section with a factored implicit step.
! The solver is handed one strided line at a time; interchange so that all lines advance together.
module wafer_anneal_model
  implicit none
contains
  subroutine solve_line(line, lower, pivot)
    real(8), intent(inout) :: line(:)
    real(8), intent(in) :: lower(:), pivot(:)
    integer :: k
    do k = 2, size(line)
      line(k) = line(k) + lower(k) * line(k - 1) ! HOT
    end do
    do k = size(line) - 1, 1, -1
      line(k) = pivot(k) * line(k) + lower(k + 1) * line(k + 1) ! HOT
    end do
  end subroutine

  subroutine before(dopant, lower, pivot)
    real(8), intent(inout) :: dopant(:, :)
    real(8), intent(in) :: lower(:), pivot(:)
    integer :: i
    do i = 1, size(dopant, 1)
      call solve_line(dopant(i, :), lower, pivot) ! HOT
    end do
  end subroutine

  subroutine after(dopant, lower, pivot)
    real(8), intent(inout) :: dopant(:, :)
    real(8), intent(in) :: lower(:), pivot(:)
    integer :: i, k
    do k = 2, size(dopant, 2)
      do i = 1, size(dopant, 1)
        dopant(i, k) = dopant(i, k) + lower(k) * dopant(i, k - 1)
      end do
    end do
    do k = size(dopant, 2) - 1, 1, -1
      do i = 1, size(dopant, 1)
        dopant(i, k) = pivot(k) * dopant(i, k) + lower(k + 1) * dopant(i, k + 1)
      end do
    end do
  end subroutine
end module

program wafer_anneal
  use wafer_anneal_model
  implicit none
  real(8), allocatable :: dopant(:, :), lower(:), pivot(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (dopant(n, 5 * n), lower(5 * n), pivot(5 * n))
  call fill(dopant, size(dopant))
  call fill(lower, size(lower))
  lower = 0.2d0 + 0.1d0 * lower
  pivot = (1 - lower)**2
  start = now()
  call kernel(dopant, lower, pivot)
  call report(dopant, size(dopant), now() - start)
contains
  include '../kernels/harness.inc'
end program
