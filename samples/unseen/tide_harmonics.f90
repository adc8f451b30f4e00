! Predicts the tide at ships' positions from the harmonic amplitudes of the nearest chart point.
! The amplitudes of one point lie far apart; store the table the other way round.
module tide_harmonics_model
  implicit none
  integer, parameter :: waves = 128, ships = 60000
contains
  pure integer function nearest_point(ship, points)
    integer, intent(in) :: ship, points
    nearest_point = 1 + int(mod(ship * 48271_8, int(points, 8)))
  end function

  subroutine before(n, amplitude, phase, height)
    integer, intent(in) :: n
    real(8), intent(in) :: amplitude(:, :), phase(waves)
    real(8), intent(out) :: height(ships)
    integer :: s, p, w
    do s = 1, ships
      p = nearest_point(s, n)
      height(s) = 0
      do w = 1, waves
        height(s) = height(s) + amplitude(p, w) * phase(w) ! HOT
      end do
    end do
  end subroutine

  subroutine after(n, amplitude, phase, height)
    integer, intent(in) :: n
    real(8), intent(in) :: amplitude(:, :), phase(waves)
    real(8), intent(out) :: height(ships)
    integer :: s, p, w
    do s = 1, ships
      p = nearest_point(s, n)
      height(s) = 0
      do w = 1, waves
        height(s) = height(s) + amplitude(w, p) * phase(w)
      end do
    end do
  end subroutine
end module

program tide_harmonics
  use tide_harmonics_model
  implicit none
  real(8), allocatable :: amplitude(:, :), phase(:), height(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (amplitude(n, waves), phase(waves), height(ships))
  call fill(amplitude, size(amplitude))
  call fill(phase, size(phase))
  call fill(height, size(height))
  if (use_after) amplitude = transpose(amplitude)
  start = now()
  call kernel(n, amplitude, phase, height)
  call report(height, size(height), now() - start)
contains
  include '../kernels/harness.inc'
end program
