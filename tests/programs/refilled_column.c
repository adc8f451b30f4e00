// A call that is not followed fills a buffer with one column, which is then put in its place. The loops cannot be swapped without a copy
// of the whole table.
#include <stdio.h>
#include <stdlib.h>

enum { N = 300 };
static long table[N][N];

__attribute__((noipa)) static void fill(char *column, int length, int seed)
{
    if (length == 1) *column = seed;
    else fill(column, length / 2, seed + 1), fill(column + length / 2, length - length / 2, seed), *column ^= 1;
}

int main(void)
{
    char *column = malloc(N);
    long sum = 0;
    for (int pass = 0; pass < 20; pass++)
        for (int x = 0; x < N; x++) {
            fill(column, N, x + pass);
            for (int y = 0; y < N; y++) table[y][x] += column[y];
        }
    for (int i = 0; i < N; i++) sum += table[i][N - 1 - i];
    printf("%ld\n", sum);
    free(column);
}
