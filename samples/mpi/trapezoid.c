// Integrates 4 / (1 + x^2) from 0 to 1 by the trapezoid rule, which gives pi. Each rank takes an equal stretch,
// and one reduction adds them up. Usage: mpirun -n P trapezoid [N]
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double height(double x)
{
    return 4 / (1 + x * x);
}

__attribute__((noinline)) static double area(long first, long last, double width)
{
    double sum = (height(first * width) - height(last * width)) / 2;
    for (long i = first + 1; i <= last; i++) sum += height(i * width);
    return sum * width;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const long n = argc > 1 ? atol(argv[1]) : 400000000;
    if (n < 1 || n > 1000000000000) {
        if (rank == 0) fprintf(stderr, "usage: %s [N]   (N from 1 to 10^12)\n", argv[0]);
        MPI_Finalize();
        return 2;
    }
    double own = area(n * rank / size, n * (rank + 1) / size, 1.0 / n), whole;
    MPI_Reduce(&own, &whole, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("integral %.8f\n", whole);
    MPI_Finalize();
    return 0;
}
