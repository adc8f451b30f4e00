// Factors the 18 by 18 inertia matrix of a walking robot at each pose and keeps the last pivot.
// Healthy: the factorization walks columns, but the whole matrix stays in L1.
#include "../kernels/harness.h"

enum { JOINTS = 18 };

static inline double column_dot(double (*u)[JOINTS], const double *d, int a, int b, int rows)
{
    double sum = 0;
    for (int k = 0; k < rows; k++)
        sum += u[k][a] * d[k] * u[k][b]; // HOT
    return sum;
}

static inline double last_pivot(const double *lever)
{
    double u[JOINTS][JOINTS], d[JOINTS];
    for (int i = 0; i < JOINTS; i++) {
        d[i] = 2 + lever[i] * lever[i] - column_dot(u, d, i, i, i);
        for (int j = i + 1; j < JOINTS; j++)
            u[i][j] = (lever[i] * lever[j] - column_dot(u, d, i, j, i)) / d[i];
    }
    return d[JOINTS - 1];
}

KERNEL void before(long poses, const double *levers, double *pivot)
{
    for (long p = 0; p < poses; p++)
        pivot[p] = last_pivot(levers + p * JOINTS);
}

KERNEL void after(long poses, const double *levers, double *pivot)
{
    for (long p = 0; p < poses; p++)
        pivot[p] = last_pivot(levers + p * JOINTS);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    double *levers = new_samples(n * JOINTS), *pivot = allocate(n, sizeof *pivot);
    double start = now();
    (opt.after ? after : before)(n, levers, pivot);
    double seconds = now() - start;
    report(checksum(pivot, n), seconds);
    return 0;
}
