! Two blocks from one allocate statement, used in a module procedure.
module physics
contains
  subroutine settle(heat, flow)
    real(8), volatile :: heat(2000), flow(3000)
    heat = 1 ! USE_HEAT
    flow = 2 ! USE_FLOW
  end subroutine
end module

program fields
  use physics
  real(8), allocatable :: heat(:), flow(:)
  allocate (heat(2000), flow(3000)) ! GET_BOTH
  call settle(heat, flow)
  print *, heat(1) + flow(1)
end program
