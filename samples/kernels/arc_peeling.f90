! Recovers the emission of each shell of an arc lamp from chord measurements, by peeling from the outside in.
! Each shell takes a dot product along a row of the triangle; interchange, to subtract columns instead.
module arc_peeling_kernels
  implicit none
contains
  subroutine before(path, brightness, emission)
    real(8), intent(in) :: path(:, :), brightness(:)
    real(8), intent(out) :: emission(:)
    real(8) :: outer
    integer :: shell
    do shell = size(emission), 1, -1
      outer = dot_product(path(shell, shell + 1:), emission(shell + 1:)) ! HOT
      ! Noise must not make an emission negative.
      emission(shell) = max(0d0, (brightness(shell) - outer) / path(shell, shell))
    end do
  end subroutine

  subroutine after(path, brightness, emission)
    real(8), intent(in) :: path(:, :), brightness(:)
    real(8), intent(out) :: emission(:)
    real(8) :: found
    integer :: shell
    emission = brightness
    do shell = size(emission), 1, -1
      found = max(0d0, emission(shell) / path(shell, shell))
      emission(shell) = found
      emission(:shell - 1) = emission(:shell - 1) - found * path(:shell - 1, shell)
    end do
  end subroutine
end module

program arc_peeling
  use arc_peeling_kernels
  implicit none
  procedure(before), pointer :: kernel
  integer, parameter :: colours = 2
  real(8), allocatable :: path(:, :), brightness(:, :), emission(:, :)
  integer :: n, shell, colour
  real(8) :: start
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (path(n, n), brightness(n, colours), emission(n, colours))
  call fill(path, n * n)
  call fill(brightness, n * colours)
  do shell = 1, n
    path(shell, shell) = n
  end do
  start = now()
  do colour = 1, colours
    call kernel(path, brightness(:, colour), emission(:, colour))
  end do
  call report(emission, n * colours, now() - start)
contains
  include 'harness.inc'
end program
