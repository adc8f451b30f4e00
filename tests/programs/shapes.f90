! Nests of several shapes. Each is repeated for the CPU seconds in the argument, and runs at least once.
module nests
  implicit none
contains
  ! Asks the kernel seldom: on a busy machine each turn would end in that call, where ptrace takes no sample.
  real(8) function cpu_seconds()
    integer(8), save :: asked = 0
    real(8), save :: answer = 0
    integer(8) :: now, rate
    call system_clock(now, rate)
    if (now > asked + rate / 50) then
      asked = now
      call cpu_time(answer)
    end if
    cpu_seconds = answer
  end function

  subroutine nest_box(m, n, a, b)
    integer, intent(in) :: m, n
    real(8), intent(inout) :: a(m, n, n)
    real(8), intent(in) :: b(n, n)
    integer :: i, j, k
    do i = 1, m
      do k = 2, n
        do j = 1, n - 1
          a(i, j, k) = a(i, j, k) + b(j + 1, k)
        end do
      end do
    end do
  end subroutine

  subroutine nest_triangle(x, y)
    real(8), intent(out) :: x(:, :)
    real(8), intent(in) :: y(:, :)
    integer :: i, j
    do j = 1, size(x, 2)
      do i = j, size(x, 1)
        x(i, j) = y(i, j) + y(j, i)
      end do
    end do
  end subroutine
end module

program shapes
  use nests
  implicit none
  real(8), allocatable :: a(:, :, :), b(:, :), c(:, :)
  real(8) :: seconds, start
  character(20) :: word
  integer :: n, nest
  call get_command_argument(1, word)
  read (word, *) seconds
  n = 202 + command_argument_count()
  allocate (a(5, n, n), b(n, n), c(n, n), source=0d0)
  do nest = 1, 2
    start = cpu_seconds()
    do
      if (nest == 1) call nest_box(size(a, 1), n, a, b)
      if (nest == 2) call nest_triangle(b, c)
      if (cpu_seconds() - start >= seconds) exit
    end do
  end do
  print *, sum(a) + sum(b)
end program
