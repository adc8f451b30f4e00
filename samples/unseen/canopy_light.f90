! Passes sunlight down through a forest canopy, and finds what each layer absorbs and what reaches the soil.
! A function takes one plot through all layers, the last index; interchange, with a beam for each plot.
module canopy_light_kernels
  implicit none
  type canopy
    real(8), allocatable :: leaf_area(:, :, :), absorbed(:, :, :), clumping(:, :)
  end type
contains
  real(8) function descend(forest, i, j, sun) result(beam)
    type(canopy), intent(inout) :: forest
    integer, intent(in) :: i, j
    real(8), intent(in) :: sun
    real(8) :: caught
    integer :: layer
    beam = sun
    do layer = size(forest%leaf_area, 3), 1, -1
      caught = 0.05d0 * forest%clumping(i, j) * forest%leaf_area(i, j, layer) ! HOT
      forest%absorbed(i, j, layer) = forest%absorbed(i, j, layer) + beam * caught ! HOT
      beam = beam * (1 - caught)
    end do
  end function

  subroutine before(forest, sun, soil)
    type(canopy), intent(inout) :: forest
    real(8), intent(in) :: sun
    real(8), intent(out) :: soil(:, :)
    integer :: i, j
    do j = 1, size(soil, 2)
      do i = 1, size(soil, 1)
        soil(i, j) = descend(forest, i, j, sun) ! HOT
      end do
    end do
  end subroutine

  subroutine after(forest, sun, soil)
    type(canopy), intent(inout) :: forest
    real(8), intent(in) :: sun
    real(8), intent(out) :: soil(:, :)
    real(8) :: caught
    integer :: i, j, layer
    soil = sun
    do layer = size(forest%leaf_area, 3), 1, -1
      do j = 1, size(soil, 2)
        do i = 1, size(soil, 1)
          caught = 0.05d0 * forest%clumping(i, j) * forest%leaf_area(i, j, layer)
          forest%absorbed(i, j, layer) = forest%absorbed(i, j, layer) + soil(i, j) * caught
          soil(i, j) = soil(i, j) * (1 - caught)
        end do
      end do
    end do
  end subroutine
end module

program canopy_light
  use canopy_light_kernels
  implicit none
  procedure(before), pointer :: kernel
  integer, parameter :: layers = 150
  type(canopy) :: forest
  real(8), allocatable :: soil(:, :)
  integer :: n
  real(8) :: start
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (forest%leaf_area(n, n, layers), forest%clumping(n, n), soil(n, n))
  allocate (forest%absorbed(n, n, layers), source=1d-3)
  call fill(forest%leaf_area, n * n * layers)
  call fill(forest%clumping, n * n)
  start = now()
  call kernel(forest, 900d0, soil)
  call report(forest%absorbed, n * n * layers, now() - start)
contains
  include '../kernels/harness.inc'
end program
