// Finds the standard error of each station of a survey network from the packed inverse Cholesky factor.
// The triangle is packed by rows but summed by columns, with a growing stride; interchange the loops.
#include "../kernels/harness.h"
#include <math.h>

typedef struct {
    long order;
    double *packed;
} Triangle;

static double entry(const Triangle *l, long row, long col)
{
    return l->packed[row * (row + 1) / 2 + col]; // HOT
}

static double variance_of(const Triangle *l, const double *weight, long station)
{
    double sum = 0;
    for (long row = station; row < l->order; row++) {
        double e = entry(l, row, station); // HOT
        sum += weight[row] * e * e;
    }
    return sum;
}

KERNEL void before(const Triangle *l, const double *weight, double *error)
{
    for (long s = 0; s < l->order; s++)
        error[s] = sqrt(variance_of(l, weight, s)); // HOT
}

KERNEL void after(const Triangle *l, const double *weight, double *error)
{
    for (long row = 0; row < l->order; row++) {
        double w = weight[row];
        error[row] = 0;
        for (long s = 0; s <= row; s++) {
            double e = entry(l, row, s);
            error[s] += w * e * e;
        }
    }
    for (long s = 0; s < l->order; s++)
        error[s] = sqrt(error[s]);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Triangle l = {n, new_samples(n * (n + 1) / 2)};
    double *weight = new_samples(n), *error = allocate(n, sizeof *error);
    double start = now();
    (opt.after ? after : before)(&l, weight, error);
    double seconds = now() - start;
    report(checksum(error, n), seconds);
    return 0;
}
