// Shifts frames, most of them tiny, and at last one in place. TRAP: the call with the dependence comes after so many
// tiny ones that the tracer no longer fits the nest.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void shift(double *out, const double *in, long n)
{
    for (long j = 0; j < n - 1; j++)
        for (long i = 1; i < n; i++)
            out[i * n + j] = in[(i - 1) * n + j + 1] + 1; // HOT
}

int main(int argc, char **argv)
{
    const long n = argc > 2 ? atol(argv[2]) : 100;
    double *a = calloc(n * n, sizeof *a), *b = calloc(n * n, sizeof *b);
    for (int frame = 0; frame < 8; frame++)
        shift(b, a, n);
    for (int frame = 0; frame < 3000; frame++)
        shift(b, a, 2 + argc / 3);
    shift(a, a, n / 10);
    printf("%g\n", a[n / 2] + b[n]);
}
