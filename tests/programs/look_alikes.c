// Loops that look like another kind in their machine code. Each runs for a few hundredths of a second.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noipa)) static
enum { LONG = 8000000, SHORT = 1000, ROWS = 3200 };
static double from[SHORT], to[SHORT];

// Each copy of the body steps over several lines.
KERNEL void unrolled(double *restrict y, const double *restrict x) {
#pragma GCC unroll 16
    for (long i = 0; i < LONG; i++) y[i] += 2 * x[i]; // UNROLLED
}

// The compiler keeps the caller's pointers in registers that a callee may return results in.
__attribute__((noinline)) static double cubic(double x) { return ((0.3 * x + 0.2) * x + 0.7) * x + 1; }

KERNEL void calling(int n, double *y, const double *x) {
    for (int i = 0; i < n; i++) y[i] = cubic(x[i]); // CALLING
}

// The call that sets errno is never made.
KERNEL void roots(double *y, const double *x) {
    for (int i = 0; i < SHORT; i++) y[i] = sqrt(x[i]); // ROOTS
}

KERNEL void few_roots(void) {
    for (int round = 0; round < 100; round++) roots(to, from);
}

// The column's lines would fit the second level, but for their sets and pages.
KERNEL double column(const double *table, long first) {
    double sum = 0;
    for (long i = 0; i < ROWS; i++) sum += table[i * 2432 + first]; // COLUMN
    return sum;
}

KERNEL void copy(void *y, const void *x, size_t bytes) { memcpy(y, x, bytes); }

int main(void) {
    double *x = malloc(LONG * sizeof *x), *y = malloc(LONG * sizeof *y), sum = 0;
    for (long i = 0; i < LONG; i++) x[i] = y[i] = from[i % SHORT] = i;
    for (int round = 0; round < 4; round++) unrolled(y, x), copy(y, x, LONG * sizeof *x);
    for (int round = 0; round < 8000; round++) calling(SHORT, to, from), roots(to, from);
    for (int first = 0; first < 2000; first++) sum += column(x, first);
    few_roots();
    printf("%g\n", sum + y[7] + to[7]);
}
