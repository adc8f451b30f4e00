! Nets what each pair of banks owe each other, and keeps the exposure that collateral does not cover.
! Problem: the ledger is read along its rows and its columns at once, so neither order helps. Fix: tile.
module bank_netting_kernels
  implicit none
  integer, parameter :: tile = 32
contains
  pure real(8) function uncovered(claim, debt, collateral)
    real(8), value :: claim, debt, collateral
    uncovered = max(claim - debt - 0.1d0 * collateral, 0d0)
  end function

  subroutine before(n, owed, collateral, exposure)
    integer, intent(in) :: n
    real(8), intent(in) :: owed(n, n), collateral(n)
    real(8), intent(out) :: exposure(n, n)
    integer :: lender, debtor
    do debtor = 1, n
      do lender = 1, n
        exposure(lender, debtor) = uncovered(owed(debtor, lender), owed(lender, debtor), collateral(debtor)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, owed, collateral, exposure)
    integer, intent(in) :: n
    real(8), intent(in) :: owed(n, n), collateral(n)
    real(8), intent(out) :: exposure(n, n)
    integer :: lender, debtor, l0, d0
    do d0 = 1, n, tile
      do l0 = 1, n, tile
        do debtor = d0, min(d0 + tile - 1, n)
          do lender = l0, min(l0 + tile - 1, n)
            exposure(lender, debtor) = uncovered(owed(debtor, lender), owed(lender, debtor), collateral(debtor))
          end do
        end do
      end do
    end do
  end subroutine
end module

program bank_netting
  use bank_netting_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: owed(:, :), collateral(:), exposure(:, :)
  real(8) :: start
  logical :: use_after
  integer :: n

  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (owed(n, n), collateral(n), exposure(n, n))
  call fill(owed, n * n)
  call fill(collateral, n)
  call fill(exposure, n * n)
  start = now()
  call kernel(n, owed, collateral, exposure)
  call report(exposure, n * n, now() - start)
contains
  include 'harness.inc'
end program
