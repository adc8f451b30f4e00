// A known set of calls, for two ranks.
#include <mpi.h>

int main(int argc, char **argv)
{
    static double out[100], in[100];
    const MPI_Comm all = MPI_COMM_WORLD;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int rank, is_done = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(all, &rank);
    const int other = 1 - rank, counts[] = {2, 5}, places[] = {0, 2};

    for (int round = 0; round < 5; round++) {
        if (rank == 0) MPI_Send(out, 10, MPI_DOUBLE, 1, 0, all); // FIVE SENDS
        else MPI_Recv(in, 100, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, all, MPI_STATUS_IGNORE);
    }
    MPI_Send(out, 50, MPI_DOUBLE, MPI_PROC_NULL, 0, all); // TO NOBODY

    MPI_Irecv(in, 100, MPI_INT, other, 1, all, &requests[0]);
    MPI_Isend(out, 3, MPI_INT, other, 1, all, &requests[1]);
    MPI_Isend(out, 1, MPI_INT, other, 2, all, &requests[2]);
    MPI_Waitall(3, requests, statuses);
    MPI_Message message;
    MPI_Mprobe(other, 2, all, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, 9, MPI_INT, &message, &requests[0]);
    while (!is_done) MPI_Test(&requests[0], &is_done, MPI_STATUS_IGNORE);

    MPI_Datatype every_other;
    MPI_Type_vector(4, 1, 2, MPI_DOUBLE, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Send_init(out, 1, every_other, other, 3, all, &requests[0]);
    MPI_Recv_init(in, 1, every_other, other, 3, all, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        for (int left = 2, index; left > 0; left--) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Comm reversed;
    MPI_Comm_split(all, 0, other, &reversed);
    MPI_Sendrecv(out, 2, MPI_DOUBLE, rank, 0, in, 9, MPI_DOUBLE, rank, 0, reversed, MPI_STATUS_IGNORE);
    MPI_Bcast(out, 7, MPI_DOUBLE, 0, all);
    MPI_Allreduce(MPI_IN_PLACE, in, 3, MPI_DOUBLE, MPI_SUM, all);
    MPI_Gatherv(out, counts[rank], MPI_INT, in, rank ? 0 : counts, places, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, all);
    MPI_Alltoall(out, 3, MPI_INT, in, 3, MPI_INT, all);
    MPI_Ireduce(out, in, 6, MPI_DOUBLE, MPI_SUM, 1, all, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Barrier(all);
    MPI_Finalize();
    return 0;
}
