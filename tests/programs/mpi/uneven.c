// Usage: uneven SECONDS [late|die]. Between two barriers, rank 0 works for SECONDS and the others for half of that.
// With `late`, rank 1 then waits as long again for a message. With `die`, it is killed instead.
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void work(double seconds)
{
    for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {}
}

int main(int argc, char **argv)
{
    int rank, word = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const double seconds = atof(argv[1]);
    const char *then = argc > 2 ? argv[2] : "";

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(1); // OPENS
    work(rank == 0 ? seconds : seconds / 2);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(-1);

    // The others wait for the launcher to end them. One that failed by itself would race with rank 1's tracer.
    if (!strcmp(then, "die")) rank == 1 ? raise(SIGKILL) : pause();
    if (*then) {
        MPI_Request request;
        MPI_Pcontrol(2);
        if (rank == 0) {
            work(seconds);
            MPI_Ssend(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        } else if (rank == 1) {
            MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
            work(seconds / 10);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    return 0;
}
