! Updates 14 aerosol size bins in every cell from the nucleation rate.
! One loop drives 15 streams through the same cache sets; distribute it into four loops.
module aerosol_bins_kernels
  implicit none
contains
  subroutine before(n, rate, moment)
    integer, intent(in) :: n
    real(8), intent(in) :: rate(n)
    real(8), intent(inout) :: moment(n, 14)
    integer :: i
    do i = 1, n
      moment(i, 1) = 0.9d0 * moment(i, 1) + 1 * rate(i) ! HOT
      moment(i, 2) = 0.9d0 * moment(i, 2) + 2 * rate(i) ! HOT
      moment(i, 3) = 0.9d0 * moment(i, 3) + 3 * rate(i) ! HOT
      moment(i, 4) = 0.9d0 * moment(i, 4) + 4 * rate(i) ! HOT
      moment(i, 5) = 0.9d0 * moment(i, 5) + 5 * rate(i) ! HOT
      moment(i, 6) = 0.9d0 * moment(i, 6) + 6 * rate(i) ! HOT
      moment(i, 7) = 0.9d0 * moment(i, 7) + 7 * rate(i) ! HOT
      moment(i, 8) = 0.9d0 * moment(i, 8) + 8 * rate(i) ! HOT
      moment(i, 9) = 0.9d0 * moment(i, 9) + 9 * rate(i) ! HOT
      moment(i, 10) = 0.9d0 * moment(i, 10) + 10 * rate(i) ! HOT
      moment(i, 11) = 0.9d0 * moment(i, 11) + 11 * rate(i) ! HOT
      moment(i, 12) = 0.9d0 * moment(i, 12) + 12 * rate(i) ! HOT
      moment(i, 13) = 0.9d0 * moment(i, 13) + 13 * rate(i) ! HOT
      moment(i, 14) = 0.9d0 * moment(i, 14) + 14 * rate(i) ! HOT
    end do
  end subroutine

  subroutine after(n, rate, moment)
    integer, intent(in) :: n
    real(8), intent(in) :: rate(n)
    real(8), intent(inout) :: moment(n, 14)
    integer :: i
    do i = 1, n
      moment(i, 1) = 0.9d0 * moment(i, 1) + 1 * rate(i)
      moment(i, 2) = 0.9d0 * moment(i, 2) + 2 * rate(i)
      moment(i, 3) = 0.9d0 * moment(i, 3) + 3 * rate(i)
      moment(i, 4) = 0.9d0 * moment(i, 4) + 4 * rate(i)
    end do
    do i = 1, n
      moment(i, 5) = 0.9d0 * moment(i, 5) + 5 * rate(i)
      moment(i, 6) = 0.9d0 * moment(i, 6) + 6 * rate(i)
      moment(i, 7) = 0.9d0 * moment(i, 7) + 7 * rate(i)
      moment(i, 8) = 0.9d0 * moment(i, 8) + 8 * rate(i)
    end do
    do i = 1, n
      moment(i, 9) = 0.9d0 * moment(i, 9) + 9 * rate(i)
      moment(i, 10) = 0.9d0 * moment(i, 10) + 10 * rate(i)
      moment(i, 11) = 0.9d0 * moment(i, 11) + 11 * rate(i)
      moment(i, 12) = 0.9d0 * moment(i, 12) + 12 * rate(i)
    end do
    do i = 1, n
      moment(i, 13) = 0.9d0 * moment(i, 13) + 13 * rate(i)
      moment(i, 14) = 0.9d0 * moment(i, 14) + 14 * rate(i)
    end do
  end subroutine
end module

program aerosol_bins
  use aerosol_bins_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: rate(:), moment(:, :)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (rate(n), moment(n, 14), source=0d0)
  call fill(rate, n)
  start = now()
  do step = 1, 80
    call kernel(n, rate, moment)
  end do
  call report(moment, 14 * n, now() - start)
contains
  include '../kernels/harness.inc'
end program
