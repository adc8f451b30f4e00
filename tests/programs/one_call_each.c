// A walk down columns, with one call for each element.
#include <stdio.h>

enum { N = 1000 };
double grid[N][N];

__attribute__((noinline)) void mark(int row, int column)
{
    grid[row][column] += row;
}

int main(void)
{
    for (int column = 0; column < N; column++)
        for (int row = 0; row < N; row++)
            mark(row, column);
    printf("%g\n", grid[5][6]);
}
