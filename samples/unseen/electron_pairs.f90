! Sums the second-order correlation energy of a molecule for each pair of occupied orbitals.
! The loops follow the formula, so the innermost runs over the last index; put the occupied ones inside.
module electron_pairs_kernels
  implicit none
  integer, parameter :: dp = kind(1d0)
  type :: orbitals
    integer :: occupied, virtual
    real(dp), allocatable :: e_occ(:), e_vir(:)
  end type
contains
  pure real(dp) function contribution(direct, exchange, gap)
    real(dp), intent(in) :: direct, exchange, gap
    contribution = direct * (2 * direct - exchange) / gap
  end function

  subroutine before(mo, v, pair)
    type(orbitals), intent(in) :: mo
    real(dp), intent(in) :: v(mo%occupied, mo%occupied, mo%virtual, mo%virtual)
    real(dp), intent(out) :: pair(mo%occupied, mo%occupied)
    real(dp) :: gap
    integer :: i, j, a, b
    do i = 1, mo%occupied
      do j = 1, mo%occupied
        pair(i, j) = 0
        do a = 1, mo%virtual
          do b = 1, mo%virtual
            gap = mo%e_occ(i) + mo%e_occ(j) - mo%e_vir(a) - mo%e_vir(b)
            pair(i, j) = pair(i, j) + contribution(v(i, j, a, b), v(j, i, a, b), gap) ! HOT
          end do
        end do
      end do
    end do
  end subroutine

  subroutine after(mo, v, pair)
    type(orbitals), intent(in) :: mo
    real(dp), intent(in) :: v(mo%occupied, mo%occupied, mo%virtual, mo%virtual)
    real(dp), intent(out) :: pair(mo%occupied, mo%occupied)
    real(dp) :: gap
    integer :: i, j, a, b
    pair = 0
    do b = 1, mo%virtual
      do a = 1, mo%virtual
        do j = 1, mo%occupied
          do i = 1, mo%occupied
            gap = mo%e_occ(i) + mo%e_occ(j) - mo%e_vir(a) - mo%e_vir(b)
            pair(i, j) = pair(i, j) + contribution(v(i, j, a, b), v(j, i, a, b), gap)
          end do
        end do
      end do
    end do
  end subroutine
end module

program electron_pairs
  use electron_pairs_kernels
  implicit none
  integer, parameter :: occupied = 21
  procedure(before), pointer :: kernel
  type(orbitals) :: mo
  real(dp), allocatable :: v(:, :, :, :)
  real(dp) :: pair(occupied, occupied), start
  integer :: n, k
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  mo = orbitals(occupied, n, [(-2 + 0.07_dp * k, k=1, occupied)], [(0.1_dp + 0.03_dp * k, k=1, n)])
  allocate (v(occupied, occupied, n, n))
  call fill(v, size(v))
  start = now()
  call kernel(mo, v, pair)
  call report(pair, size(pair), now() - start)
contains
  include '../kernels/harness.inc'
end program
