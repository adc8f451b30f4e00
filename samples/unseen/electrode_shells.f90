! Diffuses lithium through the shells of each particle of a battery electrode, and finds the surface charge.
! Healthy: the particle index is last and outermost, and the strided read of the surface is a small part.
module electrode_shells_kernels
  implicit none
  integer, parameter :: shells = 40
contains
  subroutine diffuse(lithium, face, current)
    real(8), intent(inout) :: lithium(shells)
    real(8), intent(in) :: face(shells), current
    real(8) :: flux(0:shells)
    integer :: s
    flux(0) = 0
    do s = 1, shells - 1
      flux(s) = face(s) * (lithium(s + 1) - lithium(s)) ! HOT
    end do
    flux(shells) = current
    lithium = lithium + flux(1:) - flux(:shells - 1)
  end subroutine

  subroutine before(lithium, face, surface)
    real(8), intent(inout), contiguous :: lithium(:, :)
    real(8), intent(in) :: face(shells)
    real(8), intent(out) :: surface
    integer :: p
    surface = sum(lithium(shells, :)) / size(lithium, 2)
    do p = 1, size(lithium, 2)
      call diffuse(lithium(:, p), face, 0.01d0 * (1 - surface)) ! HOT
    end do
  end subroutine

  subroutine after(lithium, face, surface)
    real(8), intent(inout), contiguous :: lithium(:, :)
    real(8), intent(in) :: face(shells)
    real(8), intent(out) :: surface
    call before(lithium, face, surface)
  end subroutine
end module

program electrode_shells
  use electrode_shells_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: lithium(:, :)
  real(8) :: face(shells), surface
  integer :: n, s, step
  real(8) :: start
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (lithium(shells, n))
  call fill(lithium, shells * n)
  face = [(0.4d0 * (real(s, 8) / shells)**2, s = 1, shells)]
  start = now()
  do step = 1, 300
    call kernel(lithium, face, surface)
  end do
  call report(lithium, shells * n, now() - start)
contains
  include '../kernels/harness.inc'
end program
