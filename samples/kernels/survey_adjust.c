// Back-substitutes through the packed Cholesky factor of a land survey to correct its benchmarks.
// The factor is packed by rows but read by columns; interchange the triangular loops.
#include "../kernels/harness.h"

typedef struct {
    long order;
    double *packed;
} Factor;

static inline double *entry(const Factor *l, long row, long column)
{
    return l->packed + row * (row + 1) / 2 + column;
}

KERNEL void before(const Factor *l, double *correction)
{
    for (long i = l->order - 1; i >= 0; i--) {
        double rest = correction[i];
        for (long k = l->order - 1; k > i; k--)
            rest -= *entry(l, k, i) * correction[k]; // HOT
        correction[i] = rest / *entry(l, i, i);
    }
}

KERNEL void after(const Factor *l, double *correction)
{
    for (long k = l->order - 1; k >= 0; k--) {
        const double solved = correction[k] /= *entry(l, k, k);
        for (long i = 0; i < k; i++)
            correction[i] -= *entry(l, k, i) * solved;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Factor l = {n, new_samples(n * (n + 1) / 2)};
    for (long i = 0; i < n; i++)
        *entry(&l, i, i) += n;
    double *correction = new_samples(n);
    double start = now();
    (opt.after ? after : before)(&l, correction);
    double seconds = now() - start;
    report(checksum(correction, n), seconds);
    return 0;
}
