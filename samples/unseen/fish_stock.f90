! Applies a season of fishing to each ground and adds up the value of its landings.
! The first inner loop runs along memory and the second across it; distribute, then interchange the second.
module fish_stock_model
  implicit none
contains
  pure real(8) function survival(effort, selected)
    real(8), intent(in) :: effort, selected
    survival = 0.9d0 - 0.3d0 * effort * selected
  end function

  subroutine before(n, effort, gear, landings, stock, value)
    integer, intent(in) :: n
    real(8), intent(in) :: effort(n), gear(n), landings(n, n)
    real(8), intent(inout) :: stock(n, n), value(n)
    integer :: g, s
    do g = 1, n
      do s = 1, n
        stock(s, g) = stock(s, g) * survival(effort(g), gear(s))
      end do
      do s = 1, n
        value(g) = value(g) + landings(g, s) * gear(s) ! HOT
      end do
    end do
    value(1) = value(1) + stock(n, n)
  end subroutine

  subroutine after(n, effort, gear, landings, stock, value)
    integer, intent(in) :: n
    real(8), intent(in) :: effort(n), gear(n), landings(n, n)
    real(8), intent(inout) :: stock(n, n), value(n)
    integer :: g, s
    do g = 1, n
      do s = 1, n
        stock(s, g) = stock(s, g) * survival(effort(g), gear(s))
      end do
    end do
    do s = 1, n
      do g = 1, n
        value(g) = value(g) + landings(g, s) * gear(s)
      end do
    end do
    value(1) = value(1) + stock(n, n)
  end subroutine
end module

program fish_stock
  use fish_stock_model
  implicit none
  real(8), allocatable :: effort(:), gear(:), landings(:, :), stock(:, :), value(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (effort(n), gear(n), landings(n, n), stock(n, n), value(n))
  call fill(effort, size(effort))
  call fill(gear, size(gear))
  call fill(landings, size(landings))
  call fill(stock, size(stock))
  call fill(value, size(value))
  start = now()
  call kernel(n, effort, gear, landings, stock, value)
  call report(value, size(value), now() - start)
contains
  include '../kernels/harness.inc'
end program
