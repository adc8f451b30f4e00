// Covariance matrix of N centred observations of 24 variables, one observation to a row.
// Problem: each entry is a scalar sum down two columns of the whole table. Fix: interchange, so that the
// loop over observations is outermost and the sums build up in the result.
#include "harness.h"

KERNEL void before(long n, long m, const double *restrict x, double *restrict cov)
{
    for (long p = 0; p < m; p++)
        for (long q = 0; q < m; q++) {
            double sum = 0;
            for (long k = 0; k < n; k++)
                sum += x[k * m + p] * x[k * m + q]; // HOT
            cov[p * m + q] = sum / (n - 1);
        }
}

KERNEL void after(long n, long m, const double *restrict x, double *restrict cov)
{
    for (long i = 0; i < m * m; i++)
        cov[i] = 0;
    for (long k = 0; k < n; k++)
        for (long p = 0; p < m; p++)
            for (long q = 0; q < m; q++)
                cov[p * m + q] += x[k * m + p] * x[k * m + q];
    for (long i = 0; i < m * m; i++)
        cov[i] /= n - 1;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n, m = 24;
    double *x = new_samples(n * m), *cov = allocate(m * m, sizeof *cov);

    const double start = now();
    (opt.after ? after : before)(n, m, x, cov);
    const double seconds = now() - start;

    report(checksum(cov, m * m), seconds);
    free(x);
    free(cov);
    return 0;
}
