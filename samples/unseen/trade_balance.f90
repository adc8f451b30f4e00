! Computes the net trade between each pair of regions after tariffs.
! The table of exports is read both by rows and by columns; tile the loops.
module trade_balance_model
  implicit none
  integer, parameter :: edge = 16
contains
  pure real(8) function landed(goods, tariff)
    real(8), intent(in) :: goods, tariff
    landed = goods * (1 - 0.2d0 * tariff)
  end function

  subroutine before(n, exports, tariff, net)
    integer, intent(in) :: n
    real(8), intent(in) :: exports(n, n), tariff(n)
    real(8), intent(inout) :: net(n, n)
    integer :: a, b
    do a = 1, n
      do b = 1, n
        net(a, b) = landed(exports(a, b), tariff(b)) - landed(exports(b, a), tariff(a)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, exports, tariff, net)
    integer, intent(in) :: n
    real(8), intent(in) :: exports(n, n), tariff(n)
    real(8), intent(inout) :: net(n, n)
    integer :: a, b, a0, b0
    do a0 = 1, n, edge
      do b0 = 1, n, edge
        do b = b0, min(b0 + edge - 1, n)
          do a = a0, min(a0 + edge - 1, n)
            net(a, b) = landed(exports(a, b), tariff(b)) - landed(exports(b, a), tariff(a))
          end do
        end do
      end do
    end do
  end subroutine
end module

program trade_balance
  use trade_balance_model
  implicit none
  real(8), allocatable :: exports(:, :), tariff(:), net(:, :)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (exports(n, n), tariff(n), net(n, n))
  call fill(exports, size(exports))
  call fill(tariff, size(tariff))
  call fill(net, size(net))
  start = now()
  call kernel(n, exports, tariff, net)
  call report(net, size(net), now() - start)
contains
  include '../kernels/harness.inc'
end program
