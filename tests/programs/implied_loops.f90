! Nests that array expressions and calls hide. Each kernel walks along the rows, or sweeps the same data again.
module implied
  implicit none
  type :: field
    real(8), allocatable :: value(:, :)
  end type
contains
  subroutine scale_rows(a, weight)
    real(8), intent(inout) :: a(0:, :)
    real(8), intent(in) :: weight(:)
    integer :: row
    do row = 1, size(weight)
      a(row - 1, :) = 0.5d0 * a(row - 1, :) + weight(row) ! a whole row
    end do
  end subroutine

  subroutine row_products(f, x, y)
    type(field), intent(in) :: f
    real(8), intent(in) :: x(:)
    real(8), intent(out) :: y(:)
    integer :: i
    do i = 1, size(y)
      y(i) = 1 + dot_product(f%value(i, :), x) / 1000
    end do
  end subroutine

  subroutine smooth(line, rate)
    real(8), intent(inout) :: line(:)
    real(8), intent(in) :: rate
    real(8) :: change
    integer :: i
    do i = 2, size(line)
      change = rate * (line(i - 1) - line(i))
      line(i) = line(i) + change
    end do
  end subroutine

  subroutine smooth_rows(a, rate)
    real(8), intent(inout) :: a(:, :)
    real(8), intent(in) :: rate
    integer :: i
    do i = 1, size(a, 1)
      call smooth(a(i, :), rate / 2)
    end do
  end subroutine

  real(8) function largest(n, a, row)
    integer, intent(in) :: n, row
    real(8), intent(in) :: a(n, n)
    integer :: j
    largest = 0
    do j = 1, n
      largest = max(largest, abs(a(row, j)))
    end do
  end function

  subroutine row_maxima(n, a, y)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n, n)
    real(8), intent(out) :: y(n)
    integer :: i
    do i = 1, n
      y(i) = largest(n, a, i)
    end do
  end subroutine

  subroutine exchange(a, b, c)
    real(8), intent(inout) :: a(:, :), b(:, :), c(:, :)
    c = 0.25d0 * (a - b)
    a = a - c
    b = max(b + c, &
            0.1d0 * a)
  end subroutine
end module

program implied_loops
  use implied
  implicit none
  type(field) :: f
  real(8), allocatable :: b(:, :), c(:, :), x(:), y(:)
  character(20) :: word
  integer :: n, i, j
  call get_command_argument(1, word)
  read (word, *) n
  allocate (f%value(n, n), b(n, n), c(n, n), x(n), y(n))
  do j = 1, n
    x(j) = mod(j, 5) * 0.7d0
    do i = 1, n
      f%value(i, j) = mod(3 * i + j, 11) * 0.3d0
      b(i, j) = i
    end do
  end do
  call row_products(f, x, y)
  call scale_rows(f%value, y)
  call smooth_rows(f%value, 0.5d0)
  do i = 1, 2
    call exchange(f%value, b, c)
  end do
  call row_maxima(n, f%value, x)
  print *, sum(x), sum(y), sum(b(:, :min(n, 9)))
end program
