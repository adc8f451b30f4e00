// Face values over 1..n-1, then cells over 0..n-2. TRAP: merged on the same i, a face is read before it is written.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#define KERNEL __attribute__((noinline))

KERNEL void before(long n, double *x, double *y)
{
    for (long i = 1; i < n; i++) x[i] = 0.5 * x[i] + y[i]; // HOT
    for (long i = 0; i < n - 1; i++) y[i] -= 0.3 * x[i + 1];
}

KERNEL void after(long n, double *x, double *y)
{
    for (long i = 0; i < n; i++) {
        if (i > 0) x[i] = 0.5 * x[i] + y[i];
        if (i < n - 1) y[i] -= 0.3 * x[i + 1];
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) return fprintf(stderr, "usage: %s before|after N\n", argv[0]), 2;
    const int use_after = !strcmp(argv[1], "after");
    const long n = atol(argv[2]);
    double *x = malloc(n * sizeof *x);
    for (long i = 0; i < n; i++) x[i] = 1 + i % 97 * 0.01;
    double *y = malloc(n * sizeof *y);
    for (long i = 0; i < n; i++) y[i] = 0.1 + i % 7 * 0.1;
    clock_t t0 = clock();
    for (int rep = 0; rep < 4; rep++) (use_after ? after : before)(n, x, y);
    clock_t t1 = clock();
    double sum = 0;
    for (long i = 0; i < (long)(n); i++) sum += y[i] * (double)(1 + i % 13);
    printf("checksum %.12e\n", sum);
    fprintf(stderr, "kernel_s %.6f\n", (double)(t1 - t0) / CLOCKS_PER_SEC);
    return 0;
}
