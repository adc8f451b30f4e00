! Sums the plane waves of every band of a crystal, as real and imaginary parts, into a kinetic density.
! The band loop jumps a whole wave function around a short loop; interchange it with the wave loop.
module crystal_bands_model
  implicit none
  integer, parameter :: bands = 180
  type :: state
    real(8), allocatable :: psi(:, :, :), occupation(:), kinetic(:)
  end type
contains
  subroutine before(s, density)
    type(state), intent(in) :: s
    real(8), intent(inout) :: density(:)
    integer :: g, b, part
    do g = 1, size(density)
      do b = 1, bands
        do part = 1, 2
          density(g) = density(g) + s%occupation(b) * s%kinetic(g) * s%psi(part, g, b)**2 ! HOT
        end do
      end do
    end do
  end subroutine

  subroutine after(s, density)
    type(state), intent(in) :: s
    real(8), intent(inout) :: density(:)
    integer :: g, b, part
    do b = 1, bands
      do g = 1, size(density)
        do part = 1, 2
          density(g) = density(g) + s%occupation(b) * s%kinetic(g) * s%psi(part, g, b)**2
        end do
      end do
    end do
  end subroutine
end module

program crystal_bands
  use crystal_bands_model
  implicit none
  type(state) :: s
  real(8), allocatable :: density(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (s%psi(2, n, bands), s%occupation(bands), s%kinetic(n), density(n))
  call fill(s%psi, size(s%psi))
  call fill(s%occupation, bands)
  call fill(s%kinetic, n)
  call fill(density, n)
  start = now()
  call kernel(s, density)
  call report(density, size(density), now() - start)
contains
  include '../kernels/harness.inc'
end program
