! Nests in idioms that a parser or a proof may trip over.
module kernels
  implicit none
contains
  ! The two statements want opposite orders, and the compiler's columns count the comments.
  subroutine opposed(n, a, b, sums)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n, n), sums(n)
    real(8), intent(in) :: b(n, n)
    integer :: i, j
    do j = 1, n
      do i = 1, n
        a(i, j) = 0.5d0 * a(i, j) + 1 ! down a column
        if (i > 2) sums(j) = sums(j) + b(j, i) ! along a row
      end do
    end do
  end subroutine

  ! The temporary is set only under a condition.
  subroutine masked(n, a, b)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n, n)
    real(8), intent(inout) :: b(n, n)
    real(8) :: excess
    integer :: i, j
    do i = 1, n
      do j = 1, n
        if (a(i, j) > 1) then
          excess = a(i, j) - 1
          b(i, j) = b(i, j) + excess * excess
        end if
      end do
    end do
  end subroutine
end module

program idioms
  use kernels
  implicit none
  procedure(opposed), pointer :: first
  procedure(masked), pointer :: second
  real(8), allocatable :: a(:, :), b(:, :), sums(:)
  character(9) :: word
  integer :: n, i, j
  call get_command_argument(1, word)
  read (word, *) n
  allocate (a(n, n), b(n, n), sums(n), source=0d0)
  do j = 1, n
    do i = 1, n
      a(i, j) = mod(i + 3 * j, 7)
      b(i, j) = mod(i * j, 5)
    end do
  end do
  first => opposed
  second => masked
  call first(n, a, b, sums)
  call second(n, a, b)
  print *, sums, sum(b, 1)
end program
