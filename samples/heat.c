// Explicit steps of the 2-D heat equation on a plate with one hot edge. The sweep runs down columns.
// Usage: heat [N] [fixed]. With -fopenmp, the sweep is shared among threads.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 10 };

__attribute__((noinline)) void step(long n, const double (*now)[n], double (*next)[n])
{
#pragma omp parallel for
    for (long x = 1; x < n - 1; x++)
        for (long y = 1; y < n - 1; y++)
            next[y][x] = 0.25 * (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]); // HOT
}

__attribute__((noinline)) void step_fixed(long n, const double (*now)[n], double (*next)[n])
{
#pragma omp parallel for
    for (long y = 1; y < n - 1; y++)
        for (long x = 1; x < n - 1; x++)
            next[y][x] = 0.25 * (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]);
}

int main(int argc, char **argv)
{
    const long n = argc > 1 ? atol(argv[1]) : 1000;
    if (n < 3 || n > 40000) {
        fprintf(stderr, "usage: %s [N] [fixed]   (N from 3 to 40000)\n", argv[0]);
        return 2;
    }
    const int fixed = argc > 2 && !strcmp(argv[2], "fixed");
    void *even = calloc(n * n, sizeof(double));
    void *odd = calloc(n * n, sizeof(double));
    if (!even || !odd) return 1;
    for (long x = 0; x < n; x++) ((double *)even)[x] = ((double *)odd)[x] = 100;

    for (int t = 0; t < STEPS; t++) (fixed ? step_fixed : step)(n, t % 2 ? odd : even, t % 2 ? even : odd);

    double sum = 0;
    for (long i = 0; i < n * n; i++) sum += ((double *)even)[i];
    printf("checksum %.12e\n", sum);
    return 0;
}
