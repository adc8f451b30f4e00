! BGK collision step of a D3Q19 lattice Boltzmann model of diffusion, one column for each population.
! Problem: with N a power of two, the 19 values of a site compete for one cache set. Fix: pad the leading
! dimension by one cache line.
module lattice_collision_kernels
  implicit none
  real(8), parameter :: omega = 0.01d0
  real(8), parameter :: weight(19) = [1d0 / 3, spread(1d0 / 18, 1, 6), spread(1d0 / 36, 1, 12)]
contains
  subroutine before(n, rho, f)
    integer, intent(in) :: n
    real(8), intent(in) :: rho(n)
    real(8), intent(inout) :: f(n, 19)
    integer :: site, q
    do site = 1, n
      do q = 1, 19
        f(site, q) = f(site, q) + omega * (weight(q) * rho(site) - f(site, q)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, rho, f)
    integer, intent(in) :: n
    real(8), intent(in) :: rho(n)
    real(8), intent(inout) :: f(n + 8, 19)
    integer :: site, q
    do site = 1, n
      do q = 1, 19
        f(site, q) = f(site, q) + omega * (weight(q) * rho(site) - f(site, q))
      end do
    end do
  end subroutine
end module

program lattice_collision
  use lattice_collision_kernels
  implicit none
  procedure(), pointer :: kernel
  real(8), allocatable :: f(:, :), rho(:)
  real(8) :: start, seconds
  logical :: use_after
  integer :: n, rep, q

  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (f(merge(n + 8, n, use_after), 19), rho(n))
  call fill(rho, n)
  do q = 1, 19
    call fill(f(:, q), n)
  end do

  start = now()
  do rep = 1, 60
    call kernel(n, rho, f)
  end do
  seconds = now() - start
  call report(f(:n, :), 19 * n, seconds)
contains
  include 'harness.inc'
end program
