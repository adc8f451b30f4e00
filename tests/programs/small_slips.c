// Six nests that each walk down columns, and each take little of the run.
#include <stdio.h>

enum { N = 500 };
static double field[6][N][N];

__attribute__((noinline)) static void shift(int n)
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) field[0][i][j] += i;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) field[1][i][j] += j;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) field[2][i][j] -= i;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) field[3][i][j] -= j;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) field[4][i][j] += i + j;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) field[5][i][j] += i - j;
}

int main(int argc, char **argv)
{
    (void)argv;
    double sum = 1;
    for (int step = 0; step < 5000000; step++) sum = 1 + 2 / sum;
    shift(N + 1 - argc);
    for (int k = 0; k < 6; k++) printf("%g\n", sum * field[k][7][11]);
}
