// Contracts the middle index of a rank-3 tensor with a vector: out(i,k) += t(i,j,k) v(j).
// Problem: the slowest index runs innermost. Fix: interchange k, j, i to i, j, k.
#include "harness.h"

KERNEL void before(long n, double out[n][n], double t[n][n][n], const double v[n])
{
    for (long k = 0; k < n; k++)
        for (long j = 0; j < n; j++)
            for (long i = 0; i < n; i++)
                out[i][k] += t[i][j][k] * v[j]; // HOT
}

KERNEL void after(long n, double out[n][n], double t[n][n][n], const double v[n])
{
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
            for (long k = 0; k < n; k++)
                out[i][k] += t[i][j][k] * v[j];
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *out = allocate(n * n, sizeof *out), *t = new_samples(n * n * n), *v = new_samples(n);

    const double start = now();
    for (int rep = 0; rep < 4; rep++)
        (opt.after ? after : before)(n, (double (*)[n])out, (double (*)[n][n])t, v);
    const double seconds = now() - start;

    report(checksum(out, n * n), seconds);
    free(out);
    free(t);
    free(v);
    return 0;
}
