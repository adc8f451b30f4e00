! Two sibling loops whose accesses all lie in one inlined helper.
program down_and_up
  implicit none
  integer, parameter :: bands = 512, layers = 96
  real(8), save :: share(bands, layers), glow(bands, layers), total(bands)
  real(8) :: light
  integer :: ray, b, l
  call random_number(share)
  call random_number(glow)
  total = 0
  do ray = 1, 30
    do b = 1, bands
      light = ray
      do l = 1, layers
        light = crossed(light, share(b, l), glow(b, l))
      end do
      do l = layers, 1, -1
        light = crossed(light, share(b, l), glow(b, l))
      end do
      total(b) = total(b) + light
    end do
  end do
  print *, sum(total) > 0
contains
  pure real(8) function crossed(entering, fraction, emission)
    real(8), intent(in) :: entering, fraction, emission
    crossed = entering * (1 - fraction) + fraction * emission
  end function
end program
