! Sums the dose of each airborne nuclide that walkers collect on their routes through a plume.
! The nuclides of one cell are a whole grid apart, and the cells come in no order; transpose the table.
module exposure
  implicit none
  integer, parameter :: nuclides = 96, cells = 200000, stops = 4
  type route
    integer :: cell(stops)
    real(8) :: hours(stops)
  end type
contains
  subroutine plan(routes)
    type(route), intent(out) :: routes(:)
    integer(8) :: state
    integer :: w, s
    state = 2024
    do w = 1, size(routes)
      do s = 1, stops
        state = mod(state * 48271, 2147483647_8)
        routes(w)%cell(s) = 1 + int(mod(state, int(cells, 8)))
        routes(w)%hours(s) = 0.25d0 * (1 + mod(w + s, 8))
      end do
    end do
  end subroutine

  pure real(8) function concentration(cell, nuclide)
    integer, intent(in) :: cell, nuclide
    concentration = mod(cell * 37 + nuclide * 101, 1024) / 1024d0
  end function

  subroutine before(routes, air, harm, dose)
    type(route), intent(in) :: routes(:)
    real(8), intent(in) :: air(:, :), harm(nuclides)
    real(8), intent(out) :: dose(:)
    real(8) :: rate
    integer :: w, s, k
    do w = 1, size(routes)
      dose(w) = 0
      do s = 1, stops
        rate = 0
        do k = 1, nuclides
          rate = rate + harm(k) * air(routes(w)%cell(s), k) ! HOT
        end do
        dose(w) = dose(w) + rate * routes(w)%hours(s)
      end do
    end do
  end subroutine

  subroutine after(routes, air, harm, dose)
    type(route), intent(in) :: routes(:)
    real(8), intent(in) :: air(:, :), harm(nuclides)
    real(8), intent(out) :: dose(:)
    real(8) :: rate
    integer :: w, s, k
    do w = 1, size(routes)
      dose(w) = 0
      do s = 1, stops
        rate = 0
        do k = 1, nuclides
          rate = rate + harm(k) * air(k, routes(w)%cell(s))
        end do
        dose(w) = dose(w) + rate * routes(w)%hours(s)
      end do
    end do
  end subroutine
end module

program plume_receptors
  use exposure
  implicit none
  type(route), allocatable :: routes(:)
  real(8), allocatable :: air(:, :), dose(:)
  real(8) :: harm(nuclides)
  integer :: c, k
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (routes(n), dose(n))
  call plan(routes)
  call fill(harm, nuclides)
  if (use_after) then
    allocate (air(nuclides, cells))
    do c = 1, cells
      do k = 1, nuclides
        air(k, c) = concentration(c, k)
      end do
    end do
  else
    allocate (air(cells, nuclides))
    do k = 1, nuclides
      do c = 1, cells
        air(c, k) = concentration(c, k)
      end do
    end do
  end if
  start = now()
  call kernel(routes, air, harm, dose)
  call report(dose, n, now() - start)
contains
  include '../kernels/harness.inc'
end program
