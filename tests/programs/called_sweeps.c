// Sweeps that an inlined routine makes, one call after the other. The argument names one sequence.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline, noipa))
#define INLINED __attribute__((always_inline)) static inline

enum { N = 40000 };

INLINED void add_scaled(double *x, double factor, const double *y, long n)
{
    for (long i = 0; i < n; i++) x[i] += factor * y[i];
}

INLINED void add_mirrored(double *x, const double *y, long n)
{
    for (long i = 0; i < n; i++) x[i] += y[n - 1 - i];
}

INLINED void add_left(double *x, const double *y, long n)
{
    for (long i = 0; i < n; i++)
        if (i == 0) x[i] += y[n - 1];
        else x[i] += y[i - 1];
}

APART static void shear(double *x, double *y, long n)
{
    add_scaled(x, 0.1, y, n);  // SHEAR
    add_scaled(y, -0.2, x, n); // SHEAR
    add_scaled(x, 0.1, y, n);  // SHEAR
}

// The second call starts with what the first writes last.
APART static void mirror(double *x, double *y, long n)
{
    add_mirrored(x, y, n);
    add_mirrored(y, x, n);
}

// The same in one iteration only, which a compiler takes out of its loop.
APART static void ring(double *x, double *y, long n)
{
    add_left(x, y, n);
    add_left(y, x, n);
}

// A short call passes the first sweep's last result to the second one's first iteration.
APART static void wrap(double *x, double *y, long n, long few)
{
    add_scaled(x, 0.1, y, n);
    add_scaled(x, 0.5, x + n - few, few);
    add_scaled(y, -0.2, x, n);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    double *x = malloc(N * sizeof *x), *y = malloc(N * sizeof *y);
    for (int i = 0; i < N; i++) x[i] = i % 7, y[i] = i % 5;
    for (int round = 0; round < 20; round++) {
        if (!strcmp(name, "SHEAR")) shear(x, y, N);
        if (!strcmp(name, "MIRROR")) mirror(x, y, N);
        if (!strcmp(name, "RING")) ring(x, y, N);
        if (!strcmp(name, "WRAP")) wrap(x, y, N, 2);
    }
    printf("%g %g\n", x[1], y[1]);
}
