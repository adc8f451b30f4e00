// One nest runs millions of times on a tiny matrix, and then walks the columns of a large one.
#include <stdlib.h>

enum { LARGE = 1500 };

__attribute__((noinline, noipa)) void scale(long n, double *matrix)
{
    for (long column = 0; column < n; column++)
        for (long row = 0; row < n; row++)
            matrix[row * n + column] += matrix[row * n + column]; // WALK
}

int main(void)
{
    double *matrix = calloc(LARGE * LARGE, sizeof *matrix);
    for (int call = 0; call < 4000000; call++) scale(2, matrix);
    for (int call = 0; call < 12; call++) scale(LARGE, matrix);
    free(matrix);
    return 0;
}
