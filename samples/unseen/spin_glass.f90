! Anneals a spin glass: each accepted flip changes the local field of every spin by one row of couplings.
! The flips come in no order and depend on each other; store the couplings transposed.
module spin_glass_model
  implicit none
  integer, parameter :: trials = 4000
contains
  integer function pick(seed, n)
    integer(8), intent(inout) :: seed
    integer, intent(in) :: n
    seed = mod(seed * 48271, 2147483647_8)
    pick = 1 + int(mod(seed, int(n, 8)))
  end function

  subroutine before(n, coupling, spin, field)
    integer, intent(in) :: n
    real(8), intent(in) :: coupling(n, n)
    real(8), intent(inout) :: spin(n), field(n)
    integer(8) :: seed
    integer :: t, i, j
    seed = 11
    do t = 1, trials
      i = pick(seed, n)
      if (spin(i) * field(i) > 0.5d0 * (trials - t) / trials) cycle
      spin(i) = -spin(i)
      do j = 1, n
        field(j) = field(j) + 2 * spin(i) * coupling(i, j) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, coupling, spin, field)
    integer, intent(in) :: n
    real(8), intent(in) :: coupling(n, n)
    real(8), intent(inout) :: spin(n), field(n)
    integer(8) :: seed
    integer :: t, i, j
    seed = 11
    do t = 1, trials
      i = pick(seed, n)
      if (spin(i) * field(i) > 0.5d0 * (trials - t) / trials) cycle
      spin(i) = -spin(i)
      do j = 1, n
        field(j) = field(j) + 2 * spin(i) * coupling(j, i)
      end do
    end do
  end subroutine

  ! How strongly spin `from` acts on spin `to`, which need not equal the reverse.
  pure real(8) function bond(from, to)
    integer, intent(in) :: from, to
    bond = (ibits((from * 7919_8 + to) * 2654435761_8, 22, 10) - 511.5d0) / 32768
  end function
end module

program spin_glass
  use spin_glass_model
  implicit none
  real(8), allocatable :: coupling(:, :), spin(:), field(:)
  integer :: i, j
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (coupling(n, n), spin(n), field(n))
  do j = 1, n
    do i = 1, n
      coupling(i, j) = bond(merge(j, i, use_after), merge(i, j, use_after))
    end do
  end do
  call fill(field, n)
  field = field - 0.5d0
  spin = 1
  start = now()
  call kernel(n, coupling, spin, field)
  call report(field, size(field), now() - start)
contains
  include '../kernels/harness.inc'
end program
