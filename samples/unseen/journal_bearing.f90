! Computes the oil flow around a journal bearing from its film pressure.
! Nothing is wrong: every array is read once, in the order of memory.
module journal_bearing_model
  implicit none
  real(8), parameter :: viscosity = 0.03d0, speed = 12, clearance = 0.5d0
contains
  pure real(8) function film(offset)
    real(8), intent(in) :: offset
    film = clearance * (1 + 0.6d0 * offset)
  end function

  ! The flow dragged by the shaft, less that pushed back by the pressure.
  pure real(8) function flux(h, slope)
    real(8), intent(in) :: h, slope
    flux = 0.5d0 * speed * h - h**3 * slope / (12 * viscosity)
  end function

  subroutine before_and_after(n, offset, pressure, flow)
    integer, intent(in) :: n
    real(8), intent(in) :: offset(n), pressure(n, n)
    real(8), intent(inout) :: flow(n, n)
    integer :: i, j
    do j = 1, n
      flow(1, j) = flux(film(offset(1)), pressure(1, j) - pressure(n, j))
      do i = 2, n
        flow(i, j) = flux(film(offset(i)), pressure(i, j) - pressure(i - 1, j)) ! HOT
      end do
    end do
  end subroutine
end module

program journal_bearing
  use journal_bearing_model
  implicit none
  real(8), allocatable :: offset(:), pressure(:, :), flow(:, :)
  procedure(before_and_after), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before_and_after
  allocate (offset(n), pressure(n, n), flow(n, n))
  call fill(offset, size(offset))
  call fill(pressure, size(pressure))
  call fill(flow, size(flow))
  start = now()
  call kernel(n, offset, pressure, flow)
  call report(flow, size(flow), now() - start)
contains
  include '../kernels/harness.inc'
end program
