// TRAP: the hash depends on the order, and only the function's return reads its register.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) unsigned long digest(const unsigned long *cells, long n)
{
    unsigned long hash = 0;
    for (long x = 0; x < n; x++)
        for (long y = 0; y < n; y++)
            hash = 2 * hash + cells[y * n + x]; // HOT
    return hash;
}

int main(int argc, char **argv)
{
    const long n = argc > 2 ? atol(argv[2]) : 100;
    unsigned long *cells = calloc(n * n, sizeof *cells);
    cells[n * n - 2] = 1;
    printf("%lu\n", digest(cells, n));
}
