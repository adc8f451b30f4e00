! Continues the spherical-harmonic coefficients of a gravity field up to an orbit, and adds a secular drift.
! The triangle is walked degree by degree, but the degree is the contiguous index; interchange the loops.
module geoid_uplift_model
  implicit none
  type harmonics
    real(8), allocatable :: c(:, :), s(:, :)
  end type
contains
  subroutine continue_term(field, drift, l, m, factor, years)
    type(harmonics), intent(inout) :: field
    type(harmonics), intent(in) :: drift
    integer, intent(in) :: l, m
    real(8), intent(in) :: factor, years
    field%c(l, m) = factor * (field%c(l, m) + years * drift%c(l, m)) ! HOT
    field%s(l, m) = factor * (field%s(l, m) + years * drift%s(l, m)) ! HOT
  end subroutine

  subroutine before(field, drift, attenuation, years)
    type(harmonics), intent(inout) :: field
    type(harmonics), intent(in) :: drift
    real(8), intent(in) :: attenuation(0:), years
    integer :: l, m
    do l = 2, ubound(attenuation, 1)
      do m = 0, l
        call continue_term(field, drift, l, m, attenuation(l), years) ! HOT
      end do
    end do
  end subroutine

  subroutine after(field, drift, attenuation, years)
    type(harmonics), intent(inout) :: field
    type(harmonics), intent(in) :: drift
    real(8), intent(in) :: attenuation(0:), years
    integer :: l, m
    do m = 0, ubound(attenuation, 1)
      do l = max(2, m), ubound(attenuation, 1)
        call continue_term(field, drift, l, m, attenuation(l), years)
      end do
    end do
  end subroutine
end module

program geoid_uplift
  use geoid_uplift_model
  implicit none
  type(harmonics) :: field, drift
  real(8), allocatable :: attenuation(:)
  real(8) :: seconds
  integer :: l
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (field%c(0:n, 0:n), field%s(0:n, 0:n), drift%c(0:n, 0:n), drift%s(0:n, 0:n), attenuation(0:n))
  call fill(field%c, size(field%c))
  call fill(field%s, size(field%s))
  call fill(drift%c, size(drift%c))
  call fill(drift%s, size(drift%s))
  do l = 0, n
    attenuation(l) = 0.9995d0**l
  end do
  start = now()
  call kernel(field, drift, attenuation, 0.3d0)
  seconds = now() - start
  call report([field%c(n, :), field%c(n / 2, :), field%s(:, n / 3)], 3 * (n + 1), seconds)
contains
  include '../kernels/harness.inc'
end program
