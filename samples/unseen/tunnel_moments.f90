! Keeps running means and mean squares of eight flow variables at each point of a wind tunnel.
! One loop walks 24 columns that share a cache set; distribute it into loops of two variables each.
module tunnel_moments_kernels
  implicit none
  integer, parameter :: u = 1, v = 2, w = 3, p = 4, rho = 5, temp = 6, tke = 7, dye = 8, fields = 8
contains
  subroutine before(n, gain, probe, mean, power)
    integer, intent(in) :: n
    real(8), intent(in) :: gain, probe(n, fields)
    real(8), intent(inout) :: mean(n, fields), power(n, fields)
    real(8) :: keep
    integer :: i
    keep = 1 - gain
    do i = 1, n
      mean(i, u) = keep * mean(i, u) + gain * probe(i, u) ! HOT
      power(i, u) = keep * power(i, u) + gain * probe(i, u)**2 ! HOT
      mean(i, v) = keep * mean(i, v) + gain * probe(i, v) ! HOT
      power(i, v) = keep * power(i, v) + gain * probe(i, v)**2 ! HOT
      mean(i, w) = keep * mean(i, w) + gain * probe(i, w) ! HOT
      power(i, w) = keep * power(i, w) + gain * probe(i, w)**2 ! HOT
      mean(i, p) = keep * mean(i, p) + gain * probe(i, p) ! HOT
      power(i, p) = keep * power(i, p) + gain * probe(i, p)**2 ! HOT
      mean(i, rho) = keep * mean(i, rho) + gain * probe(i, rho) ! HOT
      power(i, rho) = keep * power(i, rho) + gain * probe(i, rho)**2 ! HOT
      mean(i, temp) = keep * mean(i, temp) + gain * probe(i, temp) ! HOT
      power(i, temp) = keep * power(i, temp) + gain * probe(i, temp)**2 ! HOT
      mean(i, tke) = keep * mean(i, tke) + gain * probe(i, tke) ! HOT
      power(i, tke) = keep * power(i, tke) + gain * probe(i, tke)**2 ! HOT
      mean(i, dye) = keep * mean(i, dye) + gain * probe(i, dye) ! HOT
      power(i, dye) = keep * power(i, dye) + gain * probe(i, dye)**2 ! HOT
    end do
  end subroutine

  subroutine after(n, gain, probe, mean, power)
    integer, intent(in) :: n
    real(8), intent(in) :: gain, probe(n, fields)
    real(8), intent(inout) :: mean(n, fields), power(n, fields)
    real(8) :: keep
    integer :: i
    keep = 1 - gain
    do i = 1, n
      mean(i, u) = keep * mean(i, u) + gain * probe(i, u)
      power(i, u) = keep * power(i, u) + gain * probe(i, u)**2
      mean(i, v) = keep * mean(i, v) + gain * probe(i, v)
      power(i, v) = keep * power(i, v) + gain * probe(i, v)**2
    end do
    do i = 1, n
      mean(i, w) = keep * mean(i, w) + gain * probe(i, w)
      power(i, w) = keep * power(i, w) + gain * probe(i, w)**2
      mean(i, p) = keep * mean(i, p) + gain * probe(i, p)
      power(i, p) = keep * power(i, p) + gain * probe(i, p)**2
    end do
    do i = 1, n
      mean(i, rho) = keep * mean(i, rho) + gain * probe(i, rho)
      power(i, rho) = keep * power(i, rho) + gain * probe(i, rho)**2
      mean(i, temp) = keep * mean(i, temp) + gain * probe(i, temp)
      power(i, temp) = keep * power(i, temp) + gain * probe(i, temp)**2
    end do
    do i = 1, n
      mean(i, tke) = keep * mean(i, tke) + gain * probe(i, tke)
      power(i, tke) = keep * power(i, tke) + gain * probe(i, tke)**2
      mean(i, dye) = keep * mean(i, dye) + gain * probe(i, dye)
      power(i, dye) = keep * power(i, dye) + gain * probe(i, dye)**2
    end do
  end subroutine
end module

program tunnel_moments
  use tunnel_moments_kernels
  implicit none
  procedure(before), pointer :: kernel
  real(8), allocatable :: probe(:, :), moments(:, :, :)
  real(8) :: start
  logical :: use_after
  integer :: n, step
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (probe(n, fields), moments(n, fields, 2))
  call fill(probe, size(probe))
  call fill(moments, size(moments))
  start = now()
  do step = 1, 100
    call kernel(n, 1d0 / (step + 10), probe, moments(:, :, 1), moments(:, :, 2))
  end do
  call report(moments, size(moments), now() - start)
contains
  include '../kernels/harness.inc'
end program
