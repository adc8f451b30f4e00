! Runs a degree-day snow model at every station of a mountain range through ten years of weather.
! Each station passes rows of the weather tables to the model; interchange the stations and the days.
module snowpack_melt_model
  implicit none
  integer, parameter :: days = 3650
  real(8), parameter :: thaw_point = 0.5d0
contains
  pure subroutine one_day(pack, runoff, warmth, snowfall, melt_rate)
    real(8), intent(inout) :: pack, runoff
    real(8), intent(in) :: warmth, snowfall, melt_rate
    real(8) :: melt
    melt = min(pack, melt_rate * max(warmth - thaw_point, 0d0)) ! HOT
    pack = pack - melt + snowfall ! HOT
    runoff = runoff + melt
  end subroutine

  subroutine one_station(pack, runoff, warmth, snowfall, melt_rate)
    real(8), intent(inout) :: pack, runoff
    real(8), intent(in) :: warmth(:), snowfall(:), melt_rate
    integer :: day
    do day = 1, size(warmth)
      call one_day(pack, runoff, warmth(day), snowfall(day), melt_rate) ! HOT
    end do
  end subroutine

  subroutine before(pack, runoff, warmth, snowfall, melt_rate)
    real(8), intent(inout) :: pack(:), runoff(:)
    real(8), intent(in) :: warmth(:, :), snowfall(:, :), melt_rate(:)
    integer :: s
    do s = 1, size(pack)
      call one_station(pack(s), runoff(s), warmth(s, :), snowfall(s, :), melt_rate(s)) ! HOT
    end do
  end subroutine

  subroutine after(pack, runoff, warmth, snowfall, melt_rate)
    real(8), intent(inout) :: pack(:), runoff(:)
    real(8), intent(in) :: warmth(:, :), snowfall(:, :), melt_rate(:)
    integer :: s, day
    do day = 1, size(warmth, 2)
      do s = 1, size(pack)
        call one_day(pack(s), runoff(s), warmth(s, day), snowfall(s, day), melt_rate(s))
      end do
    end do
  end subroutine
end module

program snowpack_melt
  use snowpack_melt_model
  implicit none
  real(8), allocatable :: pack(:), runoff(:), warmth(:, :), snowfall(:, :), melt_rate(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (pack(n), runoff(n), warmth(n, days), snowfall(n, days), melt_rate(n))
  call fill(warmth, size(warmth))
  call fill(snowfall, size(snowfall))
  call fill(melt_rate, n)
  melt_rate = 2 + 4 * melt_rate
  pack = 0
  runoff = 0
  start = now()
  call kernel(pack, runoff, warmth, snowfall, melt_rate)
  call report(runoff, n, now() - start)
contains
  include '../kernels/harness.inc'
end program
