! Reconstructs the density of a volcano from muon counts, projecting onto one sight line after another.
! Each projection needs the one before and walks a row of the path matrix twice; transpose the matrix.
module muon_tomogram_model
  implicit none
  integer, parameter :: lines = 320, voxels = 2400
contains
  subroutine project(path, opacity, density)
    real(8), intent(in) :: path(:), opacity
    real(8), intent(inout) :: density(voxels)
    real(8) :: misfit
    misfit = (opacity - dot_product(path, density)) * 2 / voxels ! HOT
    density = density + misfit * path ! HOT
  end subroutine

  ! Successive lines are far apart, which speeds up convergence.
  integer function line_at(turn)
    integer, intent(in) :: turn
    line_at = 1 + int(mod(turn * 557_8, int(lines, 8)))
  end function

  subroutine before(path, opacity, density, turns)
    real(8), intent(in) :: path(lines, voxels), opacity(lines)
    real(8), intent(inout) :: density(voxels)
    integer, intent(in) :: turns
    integer :: turn, line
    do turn = 1, turns
      line = line_at(turn)
      call project(path(line, :), opacity(line), density) ! HOT
    end do
  end subroutine

  subroutine after(path, opacity, density, turns)
    real(8), intent(in) :: path(lines, voxels), opacity(lines)
    real(8), intent(inout) :: density(voxels)
    integer, intent(in) :: turns
    real(8), allocatable :: by_line(:, :)
    integer :: turn, line
    allocate (by_line(voxels, lines))
    by_line(:, :) = transpose(path)
    do turn = 1, turns
      line = line_at(turn)
      call project(by_line(:, line), opacity(line), density)
    end do
  end subroutine
end module

program muon_tomogram
  use muon_tomogram_model
  implicit none
  real(8), allocatable :: path(:, :), opacity(:), density(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (path(lines, voxels), opacity(lines), density(voxels))
  call fill(path, size(path))
  call fill(opacity, lines)
  call fill(density, voxels)
  start = now()
  call kernel(path, opacity, density, n)
  call report(density, voxels, now() - start)
contains
  include '../kernels/harness.inc'
end program
