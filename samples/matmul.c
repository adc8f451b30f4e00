// Dense matrix multiply in the textbook order, whose inner loop walks down a column of b.
// Usage: matmul [N] [fixed]. With -fopenmp, rows are shared among threads.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) void multiply(long n, const double *a, const double *b, double *c)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
            for (long k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j]; // HOT
}

__attribute__((noinline)) void multiply_fixed(long n, const double *a, const double *b, double *c)
{
#pragma omp parallel for
    for (long i = 0; i < n; i++)
        for (long k = 0; k < n; k++)
            for (long j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv)
{
    const long n = argc > 1 ? atol(argv[1]) : 384;
    if (n < 1 || n > 20000) {
        fprintf(stderr, "usage: %s [N] [fixed]   (N from 1 to 20000)\n", argv[0]);
        return 2;
    }
    double *a = malloc(n * n * sizeof *a);
    double *b = malloc(n * n * sizeof *b);
    double *c = calloc(n * n, sizeof *c);
    if (!a || !b || !c) return 1;
    for (long i = 0; i < n * n; i++) a[i] = i % 7, b[i] = i % 5;

    (argc > 2 && !strcmp(argv[2], "fixed") ? multiply_fixed : multiply)(n, a, b, c);

    double sum = 0;
    for (long i = 0; i < n * n; i++) sum += c[i];
    printf("checksum %.12e\n", sum);
    return 0;
}
