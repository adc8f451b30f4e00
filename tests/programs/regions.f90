! OpenMP regions: correct ones, and one whose shared temporary is marked.
module shared_data
  implicit none
  integer, parameter :: n = 1000
  real(8) :: a(n), b(n), total, grid(4, 3)
  integer :: found
end module

program regions
  use shared_data
  implicit none
  integer :: i, seen
  real(8) :: offset

  offset = 1
  !$omp parallel firstprivate(offset)
  !$omp workshare
  a = 2
  !$omp end workshare
  !$omp do reduction(+:total)
  do i = 1, n
    offset = offset + 1
    b(i) = a(n + 1 - i) + offset
    total = total + b(i)
  end do
  !$omp do
  do i = 1, n
    a(i) = b(n + 1 - i) / total
    !$omp critical
    grid(1, 1) = grid(1, 1) + a(i)
    !$omp end critical
  end do
  !$omp end parallel

  !$omp parallel do private(seen)
  do i = 1, n
    !$omp atomic read
    seen = found
    b(i) = seen
    !$omp atomic write
    found = i
  end do

  !$omp parallel do
  do i = 1, n
    grid(3, 2) = grid(3, 2) + a(i) ! RACE
  end do
  print *, sum(grid), sum(b)
end program
