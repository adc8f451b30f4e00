! Advances the density matrix of coupled nuclear spins, given its product with the Hamiltonian.
! Each element is worked on together with its mirror image; tile both loops.
module spins
  implicit none
  complex, parameter :: minus_i = (0, -1)
contains
  subroutine before(n, dt, decay, h_rho, rho)
    integer, intent(in) :: n
    real, intent(in) :: dt, decay(n)
    complex, intent(in) :: h_rho(n, n)
    complex, intent(inout) :: rho(n, n)
    complex :: commutator
    integer :: a, b
    do b = 1, n
      do a = b, n
        commutator = h_rho(a, b) - conjg(h_rho(b, a)) ! HOT
        rho(a, b) = decay(b) * decay(a) * rho(a, b) + dt * minus_i * commutator
        rho(b, a) = conjg(rho(a, b)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, dt, decay, h_rho, rho)
    integer, intent(in) :: n
    real, intent(in) :: dt, decay(n)
    complex, intent(in) :: h_rho(n, n)
    complex, intent(inout) :: rho(n, n)
    integer, parameter :: tile = 8
    complex :: commutator
    integer :: a, b, a0, b0
    do b0 = 1, n, tile
      do a0 = b0, n, tile
        do b = b0, min(b0 + tile - 1, n)
          do a = max(a0, b), min(a0 + tile - 1, n)
            commutator = h_rho(a, b) - conjg(h_rho(b, a))
            rho(a, b) = decay(b) * decay(a) * rho(a, b) + dt * minus_i * commutator
            rho(b, a) = conjg(rho(a, b))
          end do
        end do
      end do
    end do
  end subroutine
end module

program spin_relaxation
  use spins
  implicit none
  procedure(before), pointer :: kernel
  complex, allocatable :: h_rho(:, :), rho(:, :)
  real(8), allocatable :: decay(:), signal(:)
  real(8) :: start, seconds
  integer :: n, b
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (h_rho(n, n), rho(n, n), decay(n), signal(n))
  call fill(decay, n)
  do b = 1, n
    h_rho(:, b) = cmplx(decay * b / n, decay(b) - decay**2, kind(h_rho))
    rho(:, b) = real(decay * decay(b) / n)
  end do
  decay = 1 - 0.01d0 * decay
  start = now()
  call kernel(n, 0.01, real(decay), h_rho, rho)
  seconds = now() - start
  do b = 1, n
    signal(b) = sum(real(rho(:, b)) + 2 * aimag(rho(:, b)))
  end do
  call report(signal, n, seconds)
contains
  include '../kernels/harness.inc'
end program
