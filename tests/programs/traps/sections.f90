! TRAPS: each array assignment reads its whole right side first. The compiler reverses a loop, or saves an element.
program sections
  implicit none
  real(8), allocatable :: a(:, :)
  integer :: i, n
  n = 100 + command_argument_count()
  allocate (a(n, n), source=1d0)
  do i = 1, n
    a(i, 2:n) = a(i, 1:n - 1) + i
  end do
  call random_number(a(1, 1))
  do i = 1, n
    a(i, :) = a(i, :) / a(i, 1)
  end do
  print *, a(n, n)
end program
