! Computes the fission source of a reactor core and shares it among the neutron energy groups.
! The energy group is the last index but the inner loop; interchange the loops.
module neutronics
  implicit none
  integer, parameter :: groups = 172
  type core
    integer :: cells
    real(8), allocatable :: flux(:, :), yield(:, :), source(:, :)
    real(8) :: spectrum(groups), k_effective
  end type
contains
  ! The share of the fission neutrons that is born in each group.
  pure function birth_spectrum() result(chi)
    real(8) :: chi(groups)
    integer :: g
    chi = [(sqrt(0.05d0 * g) * exp(-0.04d0 * g), g = 1, groups)]
    chi = chi / sum(chi)
  end function

  subroutine before(c)
    type(core), intent(inout) :: c
    real(8) :: births
    integer :: i, g
    do i = 1, c%cells
      births = 0
      do g = 1, groups
        births = births + c%yield(i, g) * c%flux(i, g) ! HOT
      end do
      births = births / c%k_effective
      do g = 1, groups
        c%source(i, g) = c%spectrum(g) * births ! HOT
      end do
    end do
  end subroutine

  subroutine after(c)
    type(core), intent(inout) :: c
    real(8), allocatable :: births(:)
    integer :: i, g
    allocate (births(c%cells), source=0d0)
    do g = 1, groups
      do i = 1, c%cells
        births(i) = births(i) + c%yield(i, g) * c%flux(i, g)
      end do
    end do
    births = births / c%k_effective
    do g = 1, groups
      do i = 1, c%cells
        c%source(i, g) = c%spectrum(g) * births(i)
      end do
    end do
  end subroutine
end module

program reactor_source
  use neutronics
  implicit none
  type(core) :: c
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  c%cells = n
  c%k_effective = 1.02d0
  c%spectrum = birth_spectrum()
  allocate (c%flux(n, groups), c%yield(n, groups))
  allocate (c%source(n, groups), source=0d0)
  call fill(c%flux, size(c%flux))
  call fill(c%yield, size(c%yield))
  start = now()
  call kernel(c)
  call report(c%source, size(c%source), now() - start)
contains
  include '../kernels/harness.inc'
end program
