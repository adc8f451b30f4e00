! Charges a steel furnace with lots of scrap, choosing each lot by what the melt holds so far.
! Each lot reads a row of the table of analyses; store the table with a lot in each column.
module ladle_blend_model
  implicit none
  integer, parameter :: lots = 6000, channels = 900
contains
  subroutine stir_in(melt, analysis, share)
    real(8), intent(inout) :: melt(channels)
    real(8), intent(in) :: analysis(:), share
    melt = melt + share * (analysis - melt) ! HOT
  end subroutine

  ! The yard is sorted by grade, and a reading of the melt says how far to move along it.
  pure integer function next_lot(lot, melt, charge)
    integer, intent(in) :: lot, charge
    real(8), intent(in) :: melt(channels)
    next_lot = 1 + mod(lot + int(lots * melt(1 + mod(charge, channels))), lots)
  end function

  subroutine before(charges, table, melt)
    integer, intent(in) :: charges
    real(8), intent(in) :: table(:, :)
    real(8), intent(inout) :: melt(channels)
    integer :: charge, lot
    lot = 1
    do charge = 1, charges
      call stir_in(melt, table(lot, :), 0.0625d0) ! HOT
      lot = next_lot(lot, melt, charge)
    end do
  end subroutine

  subroutine after(charges, table, melt)
    integer, intent(in) :: charges
    real(8), intent(in) :: table(:, :)
    real(8), intent(inout) :: melt(channels)
    integer :: charge, lot
    lot = 1
    do charge = 1, charges
      call stir_in(melt, table(:, lot), 0.0625d0)
      lot = next_lot(lot, melt, charge)
    end do
  end subroutine

  pure real(8) function measured(lot, channel)
    integer, intent(in) :: lot, channel
    measured = mod(lot * (channel + 37) + 11 * channel, 1021) / 1021d0
  end function
end module

program ladle_blend
  use ladle_blend_model
  implicit none
  real(8), allocatable :: table(:, :), melt(:)
  integer :: i, j
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (table(merge(channels, lots, use_after), merge(lots, channels, use_after)), melt(channels))
  do j = 1, size(table, 2)
    do i = 1, size(table, 1)
      table(i, j) = merge(measured(j, i), measured(i, j), use_after)
    end do
  end do
  call fill(melt, channels)
  start = now()
  call kernel(n, table, melt)
  call report(melt, channels, now() - start)
contains
  include '../kernels/harness.inc'
end program
