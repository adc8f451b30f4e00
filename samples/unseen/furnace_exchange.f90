! Balances the heat that the wall patches of a furnace radiate to each other and lose to the gas.
! One loop sums a column of one table and a row of another; distribute it, so that the row sum can turn.
module furnace_exchange_model
  implicit none
contains
  subroutine before(n, absorbed, view, emission, loss, gain)
    integer, intent(in) :: n
    real(4), intent(in) :: absorbed(n, n), view(n, n)
    real(8), intent(in) :: emission(n)
    real(8), intent(inout) :: loss(n), gain(n)
    integer :: p, other
    do p = 1, n
      do other = 1, n
        loss(p) = loss(p) + absorbed(other, p) * emission(p)
        gain(p) = gain(p) + view(p, other) * emission(other) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, absorbed, view, emission, loss, gain)
    integer, intent(in) :: n
    real(4), intent(in) :: absorbed(n, n), view(n, n)
    real(8), intent(in) :: emission(n)
    real(8), intent(inout) :: loss(n), gain(n)
    integer :: p, other
    do p = 1, n
      do other = 1, n
        loss(p) = loss(p) + absorbed(other, p) * emission(p)
      end do
    end do
    do other = 1, n
      do p = 1, n
        gain(p) = gain(p) + view(p, other) * emission(other)
      end do
    end do
  end subroutine
end module

program furnace_exchange
  use furnace_exchange_model
  implicit none
  real(4), allocatable :: absorbed(:, :), view(:, :)
  real(8), allocatable :: emission(:), flux(:, :)
  integer :: p, other
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (absorbed(n, n), view(n, n), emission(n), flux(n, 2))
  call fill(emission, n)
  do p = 1, n
    do other = 1, n
      absorbed(other, p) = real(mod(p + 3 * other, 17)) / real(40 * n)
      view(other, p) = real(mod(5 * p + other, 23)) / real(12 * n)
    end do
  end do
  flux = 0
  start = now()
  call kernel(n, absorbed, view, emission, flux(:, 1), flux(:, 2))
  call report(flux, size(flux), now() - start)
contains
  include '../kernels/harness.inc'
end program
