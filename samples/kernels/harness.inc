! Command line, test data, timing and output shared by the Fortran kernels. Include it after `contains`.
! The programs call their kernel through a procedure pointer, which keeps it from being inlined.

subroutine parse_options(use_after, n)
  use iso_fortran_env, only: error_unit
  logical, intent(out) :: use_after
  integer, intent(out) :: n
  character(32) :: twin, text
  integer :: status
  call get_command_argument(1, twin)
  call get_command_argument(2, text)
  use_after = twin == 'after'
  n = 0
  read (text, '(i32)', iostat=status) n
  if (command_argument_count() /= 2 .or. .not. (use_after .or. twin == 'before') &
      .or. status /= 0 .or. n < 16 .or. n > 100000000) then
    write (error_unit, '(a)') 'usage: PROGRAM before|after N   (16 <= N <= 100000000)'
    stop 2, quiet=.true.
  end if
end subroutine

! Repeatable values in [0, 1) that look random.
subroutine fill(x, count)
  integer, intent(in) :: count
  real(8), intent(out) :: x(count)
  integer :: i
  do i = 1, count
    x(i) = ibits(i * 2654435761_8, 22, 10) / 1024d0
  end do
end subroutine

real(8) function now()
  integer(8) :: ticks, rate
  call system_clock(ticks, rate)
  now = real(ticks, 8) / real(rate, 8)
end function

! The checksum is weighted by position, so that moving a value changes it.
subroutine report(x, count, seconds)
  use iso_fortran_env, only: error_unit
  integer, intent(in) :: count
  real(8), intent(in) :: x(count), seconds
  real(8) :: total
  integer :: i
  total = 0
  do i = 1, count
    total = total + (1 + iand(i, 15)) * x(i)**2
  end do
  write (*, '(a, es19.12e3)') 'checksum ', total
  write (error_unit, '(a, es11.5)') 'kernel_s ', seconds
end subroutine
