! Looks up the species of each cell of a burner in a table of flamelets, and sums their heat and soot.
! The species of one entry are far apart, and the entries come in no order; transpose the table.
module flamelets
  implicit none
  integer, parameter :: species = 53, entries = 8192
  type :: fuel
    real(8) :: enthalpy(species), sooting(species)
  end type
contains
  pure subroutine locate(mixture, entry, weight)
    real(8), intent(in) :: mixture
    integer, intent(out) :: entry
    real(8), intent(out) :: weight
    entry = min(1 + int(mixture * (entries - 1)), entries - 1)
    weight = mixture * (entries - 1) - (entry - 1)
  end subroutine

  subroutine before(f, table, mixture, source)
    type(fuel), intent(in) :: f
    real(8), intent(in), contiguous :: table(:, :), mixture(:)
    real(8), intent(inout), contiguous :: source(:, :)
    real(8) :: w, y, heat, soot
    integer :: cell, e, s
    do cell = 1, size(mixture)
      call locate(mixture(cell), e, w)
      heat = 0
      soot = 0
      do s = 1, species
        y = (1 - w) * table(e, s) + w * table(e + 1, s) ! HOT
        heat = heat + f%enthalpy(s) * y
        soot = soot + f%sooting(s) * y**2
      end do
      source(:, cell) = [heat, soot]
    end do
  end subroutine

  subroutine after(f, table, mixture, source)
    type(fuel), intent(in) :: f
    real(8), intent(in), contiguous :: table(:, :), mixture(:)
    real(8), intent(inout), contiguous :: source(:, :)
    real(8) :: w, y, heat, soot
    integer :: cell, e, s
    do cell = 1, size(mixture)
      call locate(mixture(cell), e, w)
      heat = 0
      soot = 0
      do s = 1, species
        y = (1 - w) * table(s, e) + w * table(s, e + 1)
        heat = heat + f%enthalpy(s) * y
        soot = soot + f%sooting(s) * y**2
      end do
      source(:, cell) = [heat, soot]
    end do
  end subroutine
end module

program flame_table
  use flamelets
  implicit none
  procedure(before), pointer :: kernel
  type(fuel) :: f
  real(8), allocatable :: table(:, :), mixture(:), source(:, :)
  real(8) :: start
  integer :: n, e, s, cell
  logical :: use_after
  call parse_options(use_after, n)
  call fill(f%enthalpy, species)
  f%sooting = 1 - f%enthalpy
  if (use_after) then
    kernel => after
    allocate (table(species, entries))
    do e = 1, entries
      do s = 1, species
        table(s, e) = mass_fraction(e, s)
      end do
    end do
  else
    kernel => before
    allocate (table(entries, species))
    do s = 1, species
      do e = 1, entries
        table(e, s) = mass_fraction(e, s)
      end do
    end do
  end if
  mixture = [(modulo(cell * (cell + 7_8) * 7919, 1000003_8) / 1000003d0, cell=1, n)]
  allocate (source(2, n), source=1d0)
  start = now()
  call kernel(f, table, mixture, source)
  call report(source, size(source), now() - start)
contains
  pure real(8) function mass_fraction(e, s)
    integer, intent(in) :: e, s
    mass_fraction = (1 - (real(e, 8) / entries - real(s, 8) / species)**2) / species
  end function
  include '../kernels/harness.inc'
end program
