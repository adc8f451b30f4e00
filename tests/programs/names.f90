! Arrays in common blocks, dummy arguments and components.
module Kernels
  type tile
    real(8), allocatable :: mass(:), energy(:)
  end type
contains
  subroutine Blend(a, b)
    real(8) :: a(:), b(:)
    do i = 1, size(a)
      a(i) = max(a(i), abs(b(i))) ! SHAPED a b
    end do
  end subroutine
  subroutine Heat(t, n)
    type(tile) :: t
    do i = 1, n
      t%energy(i) = t%energy(i) + sqrt(t%mass(i)) ! COMPONENTS t%energy t%mass
    end do
  end subroutine
end module

subroutine Scale(x, y, n)
  real(8) :: x(n), y(n)
  do i = 1, n
    x(i) = 2 * y(i) ! EXPLICIT x y
  end do
end subroutine

subroutine Shift(n)
  real(8) :: u(4000), v(4000), w(4000)
  common /state/ u, v, w
  do i = 2, n
    V(i) = U(i - 1) + W(i) ! COMMON V U W
  end do
end subroutine

program driver
  use Kernels
  real(8), allocatable :: a(:), b(:), unused(:)
  type(tile) :: chunk
  n = 4000 + command_argument_count()
  allocate (unused(n), a(n), b(n + 1000)) ! GET_LIST
  allocate (chunk%mass(n), chunk%energy(n)) ! GET_COMPONENTS
  a = 1; b = 2; chunk%mass = 1; chunk%energy = 1 ! GET_FILLED
  call Blend(b(1:n), a)
  call Scale(b, a, n)
  call Heat(chunk, n)
  call Shift(n)
  print *, b(5), chunk%energy(5)
end program
