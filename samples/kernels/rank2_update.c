// Rank-2 update A += u v^T + w z^T, the first step of the BLAS routine GEMVER.
// Problem: the loops keep their Fortran order, so the inner one walks down a column. Fix: interchange.
#include "harness.h"

KERNEL void before(long n, double *a, const double *u, const double *v, const double *w, const double *z)
{
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n; i++)
            a[i * n + j] += u[i] * v[j] + w[i] * z[j]; // HOT
}

KERNEL void after(long n, double *a, const double *u, const double *v, const double *w, const double *z)
{
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
            a[i * n + j] += u[i] * v[j] + w[i] * z[j];
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *a = new_samples(n * n), *vectors = new_samples(4 * n);

    const double start = now();
    for (int rep = 0; rep < 3; rep++)
        (opt.after ? after : before)(n, a, vectors, vectors + n, vectors + 2 * n, vectors + 3 * n);
    const double seconds = now() - start;

    report(checksum(a, n * n), seconds);
    free(a);
    free(vectors);
    return 0;
}
