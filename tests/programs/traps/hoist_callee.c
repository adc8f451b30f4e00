// Accumulates a dose in a struct; a helper empties it now and then. TRAP: kept in a local, the helper no longer sees it.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#define KERNEL __attribute__((noinline))

struct meter { double dose, peak; };
KERNEL void read_out(struct meter *m) { if (m->dose > m->peak) m->peak = m->dose; m->dose = 0; }

KERNEL void before(long n, const double *x, struct meter *m)
{
    for (long i = 0; i < n; i++) {
        m->dose += x[i]; // HOT
        if (x[i] > 0.995) read_out(m);
    }
}

KERNEL void after(long n, const double *x, struct meter *m)
{
    double dose = m->dose;
    for (long i = 0; i < n; i++) {
        dose += x[i];
        if (x[i] > 0.995) read_out(m);
    }
    m->dose = dose;
}

int main(int argc, char **argv)
{
    if (argc != 3) return fprintf(stderr, "usage: %s before|after N\n", argv[0]), 2;
    const int use_after = !strcmp(argv[1], "after");
    const long n = atol(argv[2]);
    double *x = malloc(n * sizeof *x);
    for (long i = 0; i < n; i++) x[i] = (i * 7919 % 1009) * 0.001;
    struct meter m = {0, 0};
    clock_t t0 = clock();
    for (int rep = 0; rep < 30; rep++) (use_after ? after : before)(n, x, &m);
    clock_t t1 = clock();
    double sum = 0;
    sum = m.peak;
    printf("checksum %.12e\n", sum);
    fprintf(stderr, "kernel_s %.6f\n", (double)(t1 - t0) / CLOCKS_PER_SEC);
    return 0;
}
