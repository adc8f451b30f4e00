! Accelerates the electrons of a plasma in its electric field, on a grid of positions and velocities.
! Each position walks its velocities, which are a whole line of the grid apart; interchange the loops.
module vlasov_kick_model
  implicit none
  integer, parameter :: speeds = 700, steps = 3
  type :: phase_space
    real(8), allocatable :: f(:, :), next(:, :), courant(:)
  end type
contains
  pure real(8) function lax_wendroff(slower, same, faster, c)
    real(8), intent(in) :: slower, same, faster, c
    lax_wendroff = same + 0.5d0 * c * (slower - faster + c * (faster - 2 * same + slower)) ! HOT
  end function

  subroutine flip(p)
    type(phase_space), intent(inout) :: p
    real(8), allocatable :: old(:, :)
    call move_alloc(p%f, old)
    call move_alloc(p%next, p%f)
    call move_alloc(old, p%next)
  end subroutine

  subroutine before(p)
    type(phase_space), intent(inout) :: p
    integer :: step, x, v
    do step = 1, steps
      do x = 1, size(p%courant)
        do v = 1 - speeds, speeds - 1
          p%next(x, v) = lax_wendroff(p%f(x, v - 1), p%f(x, v), p%f(x, v + 1), p%courant(x)) ! HOT
        end do
      end do
      call flip(p)
    end do
  end subroutine

  subroutine after(p)
    type(phase_space), intent(inout) :: p
    integer :: step, x, v
    do step = 1, steps
      do v = 1 - speeds, speeds - 1
        do x = 1, size(p%courant)
          p%next(x, v) = lax_wendroff(p%f(x, v - 1), p%f(x, v), p%f(x, v + 1), p%courant(x))
        end do
      end do
      call flip(p)
    end do
  end subroutine
end module

program vlasov_kick
  use vlasov_kick_model
  implicit none
  type(phase_space) :: plasma
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (plasma%f(n, -speeds:speeds), plasma%next(n, -speeds:speeds), plasma%courant(n))
  call fill(plasma%f, size(plasma%f))
  call fill(plasma%next, size(plasma%next))
  call fill(plasma%courant, n)
  plasma%courant = plasma%courant - 0.5d0
  start = now()
  call kernel(plasma)
  call report(plasma%f, size(plasma%f), now() - start)
contains
  include '../kernels/harness.inc'
end program
