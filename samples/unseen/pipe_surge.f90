! Follows the pressure wave in a long water main after a valve shuts, on a staggered grid.
! Fusing the two loops is tempting but illegal: the head needs the new flow of the next reach.
module water_hammer
  implicit none
  integer, parameter :: steps = 3
  type :: pipeline
    integer :: reaches
    real(8) :: inertia = 0.02d0, storage = 40d0, friction = 1d-3
    real(8), allocatable :: head(:), flow(:)
  end type
contains
  pure real(8) function accelerated(p, flow, drop)
    type(pipeline), intent(in) :: p
    real(8), intent(in) :: flow, drop
    accelerated = flow + p%inertia * drop - p%friction * flow * abs(flow)
  end function

  subroutine before(p)
    type(pipeline), intent(inout) :: p
    integer :: i, step
    do step = 1, steps
      p%flow(p%reaches + 1) = 0
      do i = 1, p%reaches
        p%flow(i) = accelerated(p, p%flow(i), p%head(i - 1) - p%head(i)) ! HOT
      end do
      do i = 1, p%reaches
        p%head(i) = p%head(i) - p%storage * (p%flow(i + 1) - p%flow(i)) ! HOT
      end do
    end do
  end subroutine

  subroutine after(p)
    type(pipeline), intent(inout) :: p
    integer :: i, step
    do step = 1, steps
      p%flow(p%reaches + 1) = 0
      do i = 1, p%reaches
        p%flow(i) = accelerated(p, p%flow(i), p%head(i - 1) - p%head(i))
        p%head(i) = p%head(i) - p%storage * (p%flow(i + 1) - p%flow(i))
      end do
    end do
  end subroutine
end module

program pipe_surge
  use water_hammer
  implicit none
  procedure(before), pointer :: kernel
  type(pipeline) :: main
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  main%reaches = n
  allocate (main%head(0:n))
  allocate (main%flow(n + 1), source=0.4d0)
  call fill(main%head, n + 1)
  start = now()
  call kernel(main)
  call report(main%head, n + 1, now() - start)
contains
  include '../kernels/harness.inc'
end program
