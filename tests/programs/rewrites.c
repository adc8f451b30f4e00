// Loops that compilers rewrite, each in its own way. Build with -DQUALIFIER=restrict to allow hoisting.
#include <stdio.h>
#include <stdlib.h>

#ifndef QUALIFIER
#define QUALIFIER
#endif
#define KERNEL __attribute__((noinline))

KERNEL void scale(long n, const float *x, float *y)
{
    for (long i = 0; i < n; i++) y[i] += 3 * x[i]; // SCALE
}

KERNEL void clear(long n, double *z)
{
    for (long i = 0; i < n; i++) z[i] = 0; // CLEAR
}

KERNEL void accumulate(long n, const double *QUALIFIER z, double *QUALIFIER sum)
{
    for (long i = 0; i < n; i++) *sum += z[i]; // ACCUMULATE
}

KERNEL void shift(long n, double (*points)[3])
{
    for (long i = 0; i < n; i++)
        for (int axis = 0; axis < 3; axis++) points[i][axis] += axis + 1; // SHIFT
}

int main(int argc, char **argv)
{
    const long n = argc > 1 ? atol(argv[1]) : 100003;
    float *x = malloc(n * sizeof *x);
    float *y = calloc(n, sizeof *y);
    double *z = malloc(n * sizeof *z);
    double *sum = calloc(1, sizeof *sum);
    double(*points)[3] = calloc(n / 4, sizeof *points);
    for (long i = 0; i < n; i++) x[i] = i % 7;
    for (int pass = 0; pass < 8; pass++) {
        scale(n, x, y);
        clear(n, z);
        z[pass] = y[n / 2];
        accumulate(n, z, sum);
        shift(n / 4, points);
    }
    printf("%g %g\n", *sum, points[n / 8][2]);
    return 0;
}
