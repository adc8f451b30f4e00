// Packs a matrix into a send buffer with *out++. TRAP: tiling or swapping the loops reorders the message.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#define KERNEL __attribute__((noinline))

KERNEL void before(long n, const double *a, double *out)
{
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n; i++) *out++ = a[i * n + j]; // HOT
}

KERNEL void after(long n, const double *a, double *out)
{
    for (long j0 = 0; j0 < n; j0 += 128)
        for (long i0 = 0; i0 < n; i0 += 128)
            for (long j = j0; j < j0 + 128 && j < n; j++)
                for (long i = i0; i < i0 + 128 && i < n; i++) *out++ = a[i * n + j];
}

int main(int argc, char **argv)
{
    if (argc != 3) return fprintf(stderr, "usage: %s before|after N\n", argv[0]), 2;
    const int use_after = !strcmp(argv[1], "after");
    const long n = atol(argv[2]);
    double *a = malloc(n * n * sizeof *a);
    for (long i = 0; i < n * n; i++) a[i] = (i * 7919 % 1009) * 0.001;
    double *buf = malloc(n * n * sizeof *buf);
    for (long i = 0; i < n * n; i++) buf[i] = 1;
    clock_t t0 = clock();
    for (int rep = 0; rep < 3; rep++) (use_after ? after : before)(n, a, buf);
    clock_t t1 = clock();
    double sum = 0;
    for (long i = 0; i < (long)(n * n); i++) sum += buf[i] * (double)(1 + i % 13);
    printf("checksum %.12e\n", sum);
    fprintf(stderr, "kernel_s %.6f\n", (double)(t1 - t0) / CLOCKS_PER_SEC);
    return 0;
}
