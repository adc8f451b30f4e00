// Transposed bond energies on a lattice with helical boundaries. TRAP: padding the strided array breaks the wrap to the next row.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#define KERNEL __attribute__((noinline))

KERNEL void sweep(long n, long ld, double *bond, const double *s)
{
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n - 1; i++) bond[j * n + i] = s[i * ld + j] * s[i * ld + j + 1]; // HOT
}

int main(int argc, char **argv)
{
    if (argc != 3) return fprintf(stderr, "usage: %s before|after N\n", argv[0]), 2;
    const int use_after = !strcmp(argv[1], "after");
    const long n = atol(argv[2]);
    const long ld = use_after ? n + 8 : n;
    double *s = calloc(ld * n, sizeof *s), *bond = calloc(n * n, sizeof *bond);
    for (long i = 0; i < n * n; i++) s[i / n * ld + i % n] = (i * 7919 % 1009) * 0.001;
    clock_t t0 = clock();
    for (int rep = 0; rep < 10; rep++) sweep(n, ld, bond, s);
    clock_t t1 = clock();
    double sum = 0;
    for (long i = 0; i < (long)(n * n); i++) sum += bond[i] * (double)(1 + i % 13);
    printf("checksum %.12e\n", sum);
    fprintf(stderr, "kernel_s %.6f\n", (double)(t1 - t0) / CLOCKS_PER_SEC);
    return 0;
}
