// Integrates tabulated values by the trapezoid rule, adding to a total that the caller owns.
// Problem (a small one): `total` and `step` might alias, so they are loaded and stored in every iteration.
// Fix: hoist both into local variables.
#include "harness.h"

KERNEL void before(long n, const double *f, const double *step, double *total)
{
    for (long i = 1; i < n; i++)
        *total += 0.5 * *step * (f[i - 1] + f[i]); // HOT
}

KERNEL void after(long n, const double *f, const double *step, double *total)
{
    const double h = *step;
    double sum = *total;
    for (long i = 1; i < n; i++)
        sum += 0.5 * h * (f[i - 1] + f[i]);
    *total = sum;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const double step = 1.0 / n;
    double *f = new_samples(n), total = 0;

    const double start = now();
    for (int rep = 0; rep < 1000; rep++)
        (opt.after ? after : before)(n, f, &step, &total);
    const double seconds = now() - start;

    report(total, seconds);
    free(f);
    return 0;
}
