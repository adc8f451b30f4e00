! The loop over rows is in one routine, and the loop along a row in another.
program column_calls
  implicit none
  real(8), allocatable :: field(:, :), source(:, :)
  integer :: n, row
  n = 300 + command_argument_count()
  allocate (field(n, n), source(n, n))
  field = 1
  source = 2
  do row = 1, n
    call relax(n, row, field, source)
  end do
  print *, field(n, n)
end program

subroutine relax(n, row, field, source)
  implicit none
  integer, intent(in) :: n, row
  real(8), intent(inout) :: field(n, n)
  real(8), intent(in) :: source(n, n)
  integer :: column
  do column = 1, n
    field(row, column) = 0.5d0*field(row, column) + source(row, column) ! HOT
  end do
end subroutine
