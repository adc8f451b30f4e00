// Shears frames, then one 10 x 10 stamp in place. TRAP: the call with the dependence has under 128 iterations.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#define KERNEL __attribute__((noinline))

KERNEL void before(long n, double *dst, const double *src)
{
    for (long j = 0; j < n - 1; j++)
        for (long i = 1; i < n; i++) {
            dst[i * n + j] = 0.5 * (src[i * n + j] + src[(i - 1) * n + j + 1]); // HOT
        }
}

KERNEL void after(long n, double *dst, const double *src)
{
    for (long i = 1; i < n; i++)
        for (long j = 0; j < n - 1; j++) {
            dst[i * n + j] = 0.5 * (src[i * n + j] + src[(i - 1) * n + j + 1]);
        }
}

int main(int argc, char **argv)
{
    if (argc != 3) return fprintf(stderr, "usage: %s before|after N\n", argv[0]), 2;
    const int use_after = !strcmp(argv[1], "after");
    const long n = atol(argv[2]);
    double *a = malloc(n * n * sizeof *a);
    for (long i = 0; i < n * n; i++) a[i] = (i * 7919 % 1009) * 0.001;
    double *b = malloc(n * n * sizeof *b);
    for (long i = 0; i < n * n; i++) b[i] = 0;
    double *stamp = malloc(10 * 10 * sizeof *stamp);
    for (long i = 0; i < 10 * 10; i++) stamp[i] = (i * 7919 % 1009) * 0.001;
    clock_t t0 = clock();
    for (int f = 0; f < 20; f++) (use_after ? after : before)(n, b, a);
    (use_after ? after : before)(10, stamp, stamp);
    clock_t t1 = clock();
    double sum = 0;
    for (long i = 0; i < (long)(10 * 10); i++) sum += (stamp[i] * stamp[i] + b[i]) * (double)(1 + i % 13);
    printf("checksum %.12e\n", sum);
    fprintf(stderr, "kernel_s %.6f\n", (double)(t1 - t0) / CLOCKS_PER_SEC);
    return 0;
}
