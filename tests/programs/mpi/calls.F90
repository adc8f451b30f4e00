! A known set of calls, for two ranks. -DMODERN takes the mpi_f08 module.
program calls
#ifdef MODERN
  use mpi_f08
  implicit none
  type(MPI_Request) :: request
#else
  use mpi
  implicit none
  integer :: request
#endif
  double precision :: sent(10), received(20)
  integer :: rank, round, error

  sent = 1
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Pcontrol(4)
  do round = 1, 3
    call MPI_Irecv(received, 20, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, request, error)
    call MPI_Send(sent, 10, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, error) ! SEND
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  end do
  call MPI_Pcontrol(0)
  call MPI_Allreduce(sent, received, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Barrier(MPI_COMM_WORLD, error) ! BARRIER
  call MPI_Finalize(error)
end program
