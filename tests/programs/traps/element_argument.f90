! TRAP: `level` reads like a scalar, and is an element that the call before changed.
program element_argument
  implicit none
  real(8), allocatable :: field(:, :)
  integer :: n, row
  n = 200 + command_argument_count()
  allocate (field(n, n), source=1d0)
  do row = 2, n
    call lower(n, row, field, field(row - 1, n))
  end do
  print *, field(n, n)
end program

subroutine lower(n, row, field, level)
  implicit none
  integer, intent(in) :: n, row
  real(8), intent(inout) :: field(n, n)
  real(8), intent(in) :: level
  integer :: column
  do column = 2, n
    field(row, column) = field(row, column) - level
  end do
end subroutine
