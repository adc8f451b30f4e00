! Sums along the slowest index. The statement that clears each sum stands between the loops.
program column_sums
  implicit none
  integer, parameter :: n = 2000, m = 2500
  real(8), allocatable :: field(:, :)
  real(8) :: sums(n)
  integer :: i, k
  allocate (field(n, m))
  field = command_argument_count() + 1
  do i = 1, n
    sums(i) = 0
    do k = 1, m
      sums(i) = sums(i) + field(i, k)
    end do
  end do
  print *, sum(sums)
end program
