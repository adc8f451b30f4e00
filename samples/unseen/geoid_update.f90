! Rotates each new reading of a gravity satellite into the triangular factor of a least-squares fit.
! The declared leading dimension of 512 puts a whole row in one cache set; pad it.
module geoid_update_model
  implicit none
  integer, parameter :: terms = 200, max_terms = 512
  real(8) :: factor(max_terms, terms), padded(max_terms + 8, terms)
contains
  subroutine rotate(count, x, incx, y, c, s)
    integer, intent(in) :: count, incx
    real(8), intent(inout) :: x(incx, *), y(count)
    real(8), intent(in) :: c, s
    real(8) :: old
    integer :: j
    do j = 1, count
      old = x(1, j) ! HOT
      x(1, j) = c * old + s * y(j) ! HOT
      y(j) = c * y(j) - s * old
    end do
  end subroutine

  subroutine absorb(r, ldr, reading)
    integer, intent(in) :: ldr
    real(8), intent(inout) :: r(ldr, terms), reading(terms)
    real(8) :: length
    integer :: k
    do k = 1, terms
      length = sqrt(r(k, k)**2 + reading(k)**2)
      call rotate(terms - k + 1, r(k, k), ldr, reading(k), r(k, k) / length, reading(k) / length) ! HOT
    end do
  end subroutine

  subroutine before(n, readings, fit)
    integer, intent(in) :: n
    real(8), intent(inout) :: readings(terms, n), fit(terms, terms)
    integer :: m
    factor(:terms, :) = fit
    do m = 1, n
      call absorb(factor, size(factor, 1), readings(:, m))
    end do
    fit = factor(:terms, :)
  end subroutine

  subroutine after(n, readings, fit)
    integer, intent(in) :: n
    real(8), intent(inout) :: readings(terms, n), fit(terms, terms)
    integer :: m
    padded(:terms, :) = fit
    do m = 1, n
      call absorb(padded, size(padded, 1), readings(:, m))
    end do
    fit = padded(:terms, :)
  end subroutine
end module

program geoid_update
  use geoid_update_model
  implicit none
  real(8), allocatable :: readings(:, :), fit(:, :)
  integer :: k
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (readings(terms, n), fit(terms, terms))
  call fill(readings, size(readings))
  fit = 0
  do k = 1, terms
    fit(k, k) = 1
  end do
  start = now()
  call kernel(n, readings, fit)
  call report(fit, size(fit), now() - start)
contains
  include '../kernels/harness.inc'
end program
