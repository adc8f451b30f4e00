! Limits and renormalizes the mass fractions of the species in each cell of a flame.
! Array sections run over the species, which is the last index; interchange, with a total per cell of a line.
module flame_species_kernels
  implicit none
  type :: mixture
    integer :: nx, ny, species
    real(8), allocatable :: fraction(:, :, :), heat_capacity(:, :), cp(:)
  end type
contains
  subroutine before(gas, floor)
    type(mixture), intent(inout) :: gas
    real(8), intent(in) :: floor
    real(8) :: scale
    integer :: i, j
    do j = 1, gas%ny
      do i = 1, gas%nx
        gas%fraction(i, j, :) = max(gas%fraction(i, j, :), floor) ! HOT
        scale = 1 / sum(gas%fraction(i, j, :)) ! HOT
        gas%fraction(i, j, :) = scale * gas%fraction(i, j, :) ! HOT
        gas%heat_capacity(i, j) = dot_product(gas%cp, gas%fraction(i, j, :)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(gas, floor)
    type(mixture), intent(inout) :: gas
    real(8), intent(in) :: floor
    real(8) :: scale(gas%nx)
    integer :: i, j, s
    do j = 1, gas%ny
      scale = 0
      do s = 1, gas%species
        do i = 1, gas%nx
          gas%fraction(i, j, s) = max(gas%fraction(i, j, s), floor)
          scale(i) = scale(i) + gas%fraction(i, j, s)
        end do
      end do
      scale = 1 / scale
      gas%heat_capacity(:, j) = 0
      do s = 1, gas%species
        do i = 1, gas%nx
          gas%fraction(i, j, s) = scale(i) * gas%fraction(i, j, s)
          gas%heat_capacity(i, j) = gas%heat_capacity(i, j) + gas%cp(s) * gas%fraction(i, j, s)
        end do
      end do
    end do
  end subroutine
end module

program flame_species
  use flame_species_kernels
  implicit none
  procedure(before), pointer :: kernel
  type(mixture) :: gas
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  gas%nx = n
  gas%ny = 12
  gas%species = 874
  allocate (gas%fraction(n, gas%ny, gas%species), gas%heat_capacity(n, gas%ny), gas%cp(gas%species))
  call fill(gas%fraction, size(gas%fraction))
  call fill(gas%cp, gas%species)
  start = now()
  do step = 1, 3
    call kernel(gas, 1d-4 * step)
  end do
  call report(gas%heat_capacity, n * gas%ny, now() - start)
contains
  include '../kernels/harness.inc'
end program
