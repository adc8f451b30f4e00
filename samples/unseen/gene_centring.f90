! Removes the mean of each gene's expression over all tissue samples, then scales the gene by its weight.
! The steps for one gene keep two loops on a strided row; distribute them, then interchange.
module gene_centring_model
  implicit none
contains
  subroutine before(genes, samples, level, weight, mean)
    integer, intent(in) :: genes, samples
    real(8), intent(inout) :: level(genes, samples)
    real(8), intent(in) :: weight(genes)
    real(8), intent(out) :: mean(genes)
    integer :: g
    do g = 1, genes
      mean(g) = sum(level(g, :)) ! HOT
      mean(g) = mean(g) / samples
      level(g, :) = weight(g) * (level(g, :) - mean(g)) ! HOT
    end do
  end subroutine

  subroutine after(genes, samples, level, weight, mean)
    integer, intent(in) :: genes, samples
    real(8), intent(inout) :: level(genes, samples)
    real(8), intent(in) :: weight(genes)
    real(8), intent(out) :: mean(genes)
    integer :: s
    mean = 0
    do s = 1, samples
      mean = mean + level(:, s)
    end do
    mean = mean / samples
    do s = 1, samples
      level(:, s) = weight * (level(:, s) - mean)
    end do
  end subroutine
end module

program gene_centring
  use gene_centring_model
  implicit none
  real(8), allocatable :: level(:, :), weight(:), mean(:)
  procedure(before), pointer :: kernel
  real(8) :: start
  integer :: n
  logical :: use_after
  call parse_options(use_after, n)
  kernel => before
  if (use_after) kernel => after
  allocate (level(n, 4 * n), weight(n), mean(n))
  call fill(level, size(level))
  call fill(weight, n)
  start = now()
  call kernel(n, 4 * n, level, weight, mean)
  call report(level, size(level), now() - start)
contains
  include '../kernels/harness.inc'
end program
