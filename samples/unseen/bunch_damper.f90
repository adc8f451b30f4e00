! Drifts a bunch of protons through one turn of a ring, then kicks it against the offset that a pickup saw.
! Fusion is tempting but illegal: the kick needs the pickup's sum over the whole bunch.
module bunch_damper_model
  implicit none
  type pickup
    real(8) :: signal = 0, gain = 0
  end type
contains
  subroutine drift(proton, monitor)
    real(8), intent(inout) :: proton(4)
    type(pickup), intent(inout) :: monitor
    proton(1:2) = proton(1:2) + 0.7d0 * proton(3:4) ! HOT
    monitor%signal = monitor%signal + proton(1) ! HOT
  end subroutine

  subroutine kick(proton, monitor)
    real(8), intent(inout) :: proton(4)
    type(pickup), intent(in) :: monitor
    proton(3) = proton(3) - 0.4d0 * proton(1) - monitor%gain * monitor%signal ! HOT
    proton(4) = proton(4) - 0.3d0 * proton(2) ! HOT
  end subroutine

  subroutine before(bunch, monitor)
    real(8), contiguous, intent(inout) :: bunch(:, :)
    type(pickup), intent(inout) :: monitor
    integer :: p
    do p = 1, size(bunch, 2)
      call drift(bunch(:, p), monitor) ! HOT
    end do
    do p = 1, size(bunch, 2)
      call kick(bunch(:, p), monitor) ! HOT
    end do
  end subroutine

  subroutine after(bunch, monitor)
    real(8), contiguous, intent(inout) :: bunch(:, :)
    type(pickup), intent(inout) :: monitor
    integer :: p
    do p = 1, size(bunch, 2)
      call drift(bunch(:, p), monitor)
      call kick(bunch(:, p), monitor)
    end do
  end subroutine
end module

program bunch_damper
  use bunch_damper_model
  implicit none
  real(8), allocatable :: bunch(:, :)
  type(pickup) :: monitor
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (bunch(4, n))
  call fill(bunch, size(bunch))
  monitor%gain = 0.5d0 / n
  start = now()
  call kernel(bunch, monitor)
  call report(bunch, size(bunch), now() - start)
contains
  include '../kernels/harness.inc'
end program
