// Jacobi sweeps over an N x N plate with one hot edge. Each rank owns a band of rows, and swaps its outermost
// ones with its neighbours while it sweeps the others. The sweep runs down columns, unless `fixed`.
// Usage: mpirun -n P jacobi [N] [STEPS] [fixed]
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SOLVING = 1 };

__attribute__((noinline)) void sweep(long n, long first, long last, const double (*now)[n], double (*next)[n])
{
    for (long x = 1; x < n - 1; x++)
        for (long y = first; y <= last; y++)
            next[y][x] = 0.25 * (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]); // HOT
}

__attribute__((noinline)) void sweep_fixed(long n, long first, long last, const double (*now)[n], double (*next)[n])
{
    for (long y = first; y <= last; y++)
        for (long x = 1; x < n - 1; x++)
            next[y][x] = 0.25 * (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const long n = argc > 1 ? atol(argv[1]) : 2000, steps = argc > 2 ? atol(argv[2]) : 20;
    const int fixed = argc > 3 && !strcmp(argv[3], "fixed");
    if (n < 3 * size || n > 40000 || steps < 1) {
        if (rank == 0) fprintf(stderr, "usage: %s [N] [STEPS] [fixed]   (N from 3 a rank to 40000)\n", argv[0]);
        MPI_Finalize();
        return 2;
    }
    // Rows 0 and rows + 1 are the halo.
    const long rows = n * (rank + 1) / size - n * rank / size;
    const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    double (*now)[n] = calloc(rows + 2, sizeof *now), (*next)[n] = calloc(rows + 2, sizeof *next);
    if (!now || !next) MPI_Abort(MPI_COMM_WORLD, 1);
    for (long y = 0; y < rows + 2; y++) now[y][0] = next[y][0] = 100;

    MPI_Pcontrol(SOLVING);
    for (long step = 0; step < steps; step++) {
        MPI_Request requests[4];
        MPI_Status statuses[4];
        MPI_Irecv(now[0], n, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(now[rows + 1], n, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(now[1], n, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(now[rows], n, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
        (fixed ? sweep_fixed : sweep)(n, 2, rows - 1, now, next);
        MPI_Waitall(4, requests, statuses);
        sweep_fixed(n, 1, 1, now, next);
        sweep_fixed(n, rows, rows, now, next);
        double (*swept)[n] = next;
        next = now, now = swept;
    }
    MPI_Pcontrol(-SOLVING);

    double own = 0, sum;
    for (long y = 1; y <= rows; y++)
        for (long x = 0; x < n; x++) own += now[y][x];
    MPI_Reduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("checksum %.8e\n", sum);
    MPI_Finalize();
    return 0;
}
