! Computes how fast each size of cloud droplet is swept up by the larger drops that fall through it.
! The upper triangle of the efficiency table is read by rows; interchange the loops.
module collection
  implicit none
  real(8), parameter :: pi = acos(-1d0)
  type spectrum
    real(8), allocatable :: radius(:), speed(:), number(:)
  end type
contains
  subroutine make_spectrum(bins, s)
    integer, intent(in) :: bins
    type(spectrum), intent(out) :: s
    integer :: i
    allocate (s%radius(bins), s%speed(bins), s%number(bins))
    do i = 1, bins
      s%radius(i) = 1d-6 * 500d0**(real(i, 8) / bins)
      s%speed(i) = min(1.2d8 * s%radius(i)**2, 8d3 * s%radius(i))
      s%number(i) = 1d8 / bins * exp(-s%radius(i) / 4d-5)
    end do
  end subroutine

  ! The volume of air that a pair of drops sweeps in a second.
  pure real(8) function swept(r_small, r_large, closing)
    real(8), intent(in) :: r_small, r_large, closing
    swept = pi * (r_small + r_large)**2 * closing
  end function

  subroutine before(bins, s, efficiency, loss)
    integer, intent(in) :: bins
    type(spectrum), intent(in) :: s
    real(8), intent(in) :: efficiency(bins, bins)
    real(8), intent(out) :: loss(bins)
    real(8) :: volume
    integer :: i, j
    do i = 1, bins
      loss(i) = 0
      do j = i + 1, bins
        volume = swept(s%radius(i), s%radius(j), s%speed(j) - s%speed(i))
        loss(i) = loss(i) + efficiency(i, j) * volume * s%number(j) ! HOT
      end do
      loss(i) = loss(i) * s%number(i)
    end do
  end subroutine

  subroutine after(bins, s, efficiency, loss)
    integer, intent(in) :: bins
    type(spectrum), intent(in) :: s
    real(8), intent(in) :: efficiency(bins, bins)
    real(8), intent(out) :: loss(bins)
    real(8) :: volume
    integer :: i, j
    loss = 0
    do j = 2, bins
      do i = 1, j - 1
        volume = swept(s%radius(i), s%radius(j), s%speed(j) - s%speed(i))
        loss(i) = loss(i) + efficiency(i, j) * volume * s%number(j)
      end do
    end do
    loss = loss * s%number
  end subroutine
end module

program droplet_growth
  use collection
  implicit none
  type(spectrum) :: cloud
  real(8), allocatable :: efficiency(:, :), loss(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  call make_spectrum(n, cloud)
  allocate (efficiency(n, n), loss(n))
  call fill(efficiency, size(efficiency))
  start = now()
  call kernel(n, cloud, efficiency, loss)
  call report(loss, n, now() - start)
contains
  include '../kernels/harness.inc'
end program
