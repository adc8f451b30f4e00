! Carries a surface temperature down through the layers of each soil column.
! Neighbouring columns are adjacent in memory but each is done alone; interchange the loops.
module soil_frost_model
  implicit none
  integer, parameter :: layers = 96
contains
  pure real(8) function blend(above, old, conduct)
    real(8), intent(in) :: above, old, conduct
    blend = old + conduct * (above - old)
  end function

  subroutine before(n, air, conduct, temp)
    integer, intent(in) :: n
    real(8), intent(in) :: air(n), conduct(n, layers)
    real(8), intent(inout) :: temp(n, layers)
    integer :: c, k
    do c = 1, n
      temp(c, 1) = blend(air(c), temp(c, 1), conduct(c, 1))
      do k = 2, layers
        temp(c, k) = blend(temp(c, k - 1), temp(c, k), conduct(c, k)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, air, conduct, temp)
    integer, intent(in) :: n
    real(8), intent(in) :: air(n), conduct(n, layers)
    real(8), intent(inout) :: temp(n, layers)
    integer :: c, k
    do c = 1, n
      temp(c, 1) = blend(air(c), temp(c, 1), conduct(c, 1))
    end do
    do k = 2, layers
      do c = 1, n
        temp(c, k) = blend(temp(c, k - 1), temp(c, k), conduct(c, k))
      end do
    end do
  end subroutine
end module

program soil_frost
  use soil_frost_model
  implicit none
  real(8), allocatable :: air(:), conduct(:, :), temp(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (air(n), conduct(n, layers), temp(n, layers))
  call fill(air, size(air))
  call fill(conduct, size(conduct))
  call fill(temp, size(temp))
  start = now()
  call kernel(n, air, conduct, temp)
  call report(temp, size(temp), now() - start)
contains
  include '../kernels/harness.inc'
end program
