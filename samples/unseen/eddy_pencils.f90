! Regroups a turbulence spectrum from x pencils to z pencils, and damps the high wavenumbers on the way.
! The source is contiguous in x and the target in z, so no loop order suits both; tile x and z.
module eddy_pencils_kernels
  implicit none
  integer, parameter :: tile = 8
contains
  subroutine regroup(x_pencils, z_pencils, damping, y, x_range, z_range)
    complex(4), intent(in), contiguous :: x_pencils(:, :, :)
    complex(4), intent(inout), contiguous :: z_pencils(:, :, :)
    real(4), intent(in) :: damping(:)
    integer, intent(in) :: y, x_range(2), z_range(2)
    real(4) :: across
    integer :: x, z
    do z = z_range(1), z_range(2)
      across = damping(y) * damping(z)
      do x = x_range(1), x_range(2)
        z_pencils(z, y, x) = across * damping(x) * x_pencils(x, y, z) ! HOT
      end do
    end do
  end subroutine

  subroutine before(x_pencils, z_pencils, damping)
    complex(4), intent(in), contiguous :: x_pencils(:, :, :)
    complex(4), intent(inout), contiguous :: z_pencils(:, :, :)
    real(4), intent(in) :: damping(:)
    integer :: y
    do y = 1, size(x_pencils, 2)
      call regroup(x_pencils, z_pencils, damping, y, [1, size(x_pencils, 1)], [1, size(x_pencils, 3)]) ! HOT
    end do
  end subroutine

  subroutine after(x_pencils, z_pencils, damping)
    complex(4), intent(in), contiguous :: x_pencils(:, :, :)
    complex(4), intent(inout), contiguous :: z_pencils(:, :, :)
    real(4), intent(in) :: damping(:)
    integer :: x, y, z, nx, nz
    nx = size(x_pencils, 1)
    nz = size(x_pencils, 3)
    do y = 1, size(x_pencils, 2)
      do z = 1, nz, tile
        do x = 1, nx, tile
          call regroup(x_pencils, z_pencils, damping, y, [x, min(nx, x + tile - 1)], [z, min(nz, z + tile - 1)])
        end do
      end do
    end do
  end subroutine
end module

program eddy_pencils
  use eddy_pencils_kernels
  implicit none
  procedure(before), pointer :: kernel
  integer, parameter :: ny = 3
  complex(4), allocatable :: x_pencils(:, :, :), z_pencils(:, :, :)
  real(4), allocatable :: damping(:)
  real(8), allocatable :: noise(:)
  real(8) :: seconds
  integer :: n, y, z
  real(8) :: start
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (x_pencils(n, ny, n), noise(n), damping(n))
  allocate (z_pencils(n, ny, n), source=(1.0, 0.0))
  call fill(noise, n)
  do z = 1, n
    damping(z) = 1 - (0.9 * z / n)**2
    do y = 1, ny
      x_pencils(:, y, z) = cmplx(noise, y * noise(z), 4)
    end do
  end do
  start = now()
  call kernel(x_pencils, z_pencils, damping)
  seconds = now() - start
  do z = 1, n
    noise(z) = sum(real(abs(z_pencils(:, :, z)), 8))
  end do
  call report(noise, n, seconds)
contains
  include '../kernels/harness.inc'
end program
