// A column walk whose loops a macro hides from the parser.
#include <stdlib.h>
#define EACH(k, n) for (long k = 0; k < n; k++)

__attribute__((noinline)) void scale(long n, double *grid)
{
    EACH(x, n) {
        EACH(y, n) {
            grid[y * n + x] *= 2; // HOT
        }
    }
}

int main(int argc, char **argv)
{
    const long n = argc > 2 ? atol(argv[2]) : 100;
    double *grid = calloc(n * n, sizeof *grid);
    scale(n, grid);
    return grid[n] != 0;
}
