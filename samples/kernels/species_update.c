// Euler step for the concentrations of nine chemical species, each in a page-aligned array.
// Problem: one loop drives 18 streams that share a cache set, more than the set has ways. Fix: distribute
// it into three loops of six streams.
#include "harness.h"

enum { SPECIES = 9 };

KERNEL void before(long n, double dt, double *const *c, double *const *rate)
{
    for (long i = 0; i < n; i++) {
        c[0][i] += dt * rate[0][i]; // HOT
        c[1][i] += dt * rate[1][i]; // HOT
        c[2][i] += dt * rate[2][i]; // HOT
        c[3][i] += dt * rate[3][i]; // HOT
        c[4][i] += dt * rate[4][i]; // HOT
        c[5][i] += dt * rate[5][i]; // HOT
        c[6][i] += dt * rate[6][i]; // HOT
        c[7][i] += dt * rate[7][i]; // HOT
        c[8][i] += dt * rate[8][i]; // HOT
    }
}

KERNEL void after(long n, double dt, double *const *c, double *const *rate)
{
    for (long i = 0; i < n; i++) {
        c[0][i] += dt * rate[0][i];
        c[1][i] += dt * rate[1][i];
        c[2][i] += dt * rate[2][i];
    }
    for (long i = 0; i < n; i++) {
        c[3][i] += dt * rate[3][i];
        c[4][i] += dt * rate[4][i];
        c[5][i] += dt * rate[5][i];
    }
    for (long i = 0; i < n; i++) {
        c[6][i] += dt * rate[6][i];
        c[7][i] += dt * rate[7][i];
        c[8][i] += dt * rate[8][i];
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *arrays[2 * SPECIES], **c = arrays, **rate = arrays + SPECIES;
    for (int s = 0; s < 2 * SPECIES; s++) {
        arrays[s] = aligned_alloc(4096, (n + 511) / 512 * 4096);
        if (!arrays[s]) return 1;
        for (long i = 0; i < n; i++)
            arrays[s][i] = sample(s * n + i);
    }

    const double start = now();
    for (int rep = 0; rep < 60; rep++)
        (opt.after ? after : before)(n, 0.01, c, rate);
    const double seconds = now() - start;

    double sum = 0;
    for (int s = 0; s < SPECIES; s++)
        sum += checksum(c[s], n);
    report(sum, seconds);
    return 0;
}
