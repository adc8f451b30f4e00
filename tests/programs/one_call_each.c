// A walk down columns, with one call for each element, which goes to either of two functions.
#include <stdio.h>

enum { N = 1000 };
double grid[N][N];

__attribute__((noinline)) void mark(int row, int column)
{
    grid[row][column] += row;
}

__attribute__((noinline)) void clear(int row, int column)
{
    grid[row][column] = 0;
}

int main(void)
{
    void (*volatile visits[])(int, int) = {clear, mark};
    for (int column = 0; column < N; column++)
        for (int row = 0; row < N; row++)
            visits[column % 8 > 0](row, column);
    printf("%g\n", grid[5][6]);
}
