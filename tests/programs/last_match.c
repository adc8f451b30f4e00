// Keeps the last large element in column order. Nothing reads it within the loops, yet the order decides it.
#include <stdio.h>
#include <stdlib.h>

static long last_in_memory;

__attribute__((noinline)) static long in_register(long n, const double *a)
{
    long last = -1;
    for (long column = 0; column < n; column++)
        for (long row = 0; row < n; row++)
            if (__builtin_expect(a[row * n + column] > 95, 0)) {
                __asm__ volatile(""); // Keeps the branch.
                last = row;
            }
    return last;
}

__attribute__((noinline)) static void in_memory(long n, const double *a, volatile long *last)
{
    for (long column = 0; column < n; column++)
        for (long row = 0; row < n; row++)
            if (a[row * n + column] > 95) *last = row;
}

int main(int argc, char **argv)
{
    (void)argv;
    const long n = 2200 + argc;
    double *a = malloc(n * n * sizeof *a);
    if (!a) return 1;
    for (long i = 0; i < n * n; i++) a[i] = i % 97;
    in_memory(n, a, &last_in_memory);
    printf("%ld %ld\n", in_register(n, a), last_in_memory);
    return 0;
}
