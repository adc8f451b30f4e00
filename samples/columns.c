// A walk down the columns of two grids, which a compiler may interchange. Nothing forbids inlining.
#include <stdio.h>

#ifndef PASSES
#define PASSES 1
#endif

enum { N = 600 };

static double height[N][N], rain[N][N];

static void fall(void)
{
    for (int x = 0; x < N; x++)
        for (int y = 0; y < N; y++) height[y][x] += rain[y][x]; // HOT
}

static double total(void)
{
    double sum = 0;
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++) sum += height[y][x]; // TOTAL
    return sum;
}

int main(void)
{
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++) rain[y][x] = x + y;
    for (int pass = 0; pass < PASSES; pass++) fall();
    printf("total %.1f\n", total());
    return 0;
}
