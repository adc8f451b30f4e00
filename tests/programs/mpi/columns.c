// Each rank walks down columns for a set amount of CPU time.
#include <mpi.h>
#include <time.h>

enum { N = 1200 };
double grid[N * N];

__attribute__((noinline, noipa)) void by_columns(long n, double *x)
{
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n; i++) x[i * n + j] += 1;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) by_columns(N, grid);
    return MPI_Finalize();
}
