// Walks down columns. With an argument, the result goes to that file.
#include <stdio.h>
#include <time.h>

enum { N = 1000, PASSES = 6 };
static double grid[N][N], weight[N][N];

__attribute__((noinline)) static void weigh(void)
{
    for (int j = 0; j < N; j++) // Each column.
        for (int i = 0; i < N; i++)
            grid[i][j] += weight[i][j] + i;
}

int main(int argc, char **argv)
{
    for (int k = 0; k < N; k++) weight[k][k / 2] = k;
    for (int pass = 0; pass < PASSES; pass++) weigh();
    FILE *out = argc > 1 ? fopen(argv[1], "a") : stdout;
    fprintf(stderr, "took %ld ticks\n", (long)clock());
    return !out || fprintf(out, "corner %.1f\n", grid[N - 1][(N - 1) / 2]) < 0;
}
