// TRAPS that only the source shows: in the optimized code, each of these loops looks free to change.
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline)) void
enum { MOST = 128, LONG = 9000 };
double grid[MOST][MOST + 3], edge[MOST], in[LONG], mid[LONG], out[LONG], gain;

KERNEL pairs(int count)
{
    for (int i = 0; i < count; i++)
        mid[i] = 3 * in[i];
    for (int i = 0; i < count / 2; i++) {
        out[2 * i] = mid[2 * i] + in[2 * i];
        out[2 * i + 1] = mid[2 * i + 1] + in[2 * i + 1];
    }
}

KERNEL length_from_index(int count)
{
    int done;
    for (done = 0; done < count; done++)
        mid[done] = in[done] + 1;
    for (int i = 0; i < count; i++)
        out[i] = (mid[i] - in[i]) * done;
}

KERNEL heights(int n)
{
    int row;
    for (int column = 0; column < n; column++) {
        for (row = 0; row <= column; row++)
            grid[row][column] += 2;
        edge[column] = row;
    }
}

KERNEL restarts(int n)
{
    int depth = 0;
    for (int column = 0; column < n; column++)
        for (int row = 0; row < n; row++) {
            if (row == 0)
                depth = 0;
            const double weight = depth++;
            grid[row][column] += weight;
        }
}

__attribute__((noinline)) double corner(int n)
{
    double seen = 0;
    for (int column = 0; column < n; column++)
        for (int row = 0; row < n - column; row++)
            seen = grid[row][column]++;
    return seen;
}

__attribute__((noinline)) double tail(int count)
{
    double latest = 0;
    for (int i = 0; i < count; i++)
        mid[i] += latest = in[i];
    for (int i = 0; i < count - 9; i++)
        out[i] = in[i] + (latest = mid[i]);
    return latest;
}

KERNEL scale(int count)
{
    for (int i = 0; i < count; i++)
        mid[i] = gain * in[i];
}

KERNEL blend(int count)
{
    for (int i = 0; i < count; i++)
        out[i] = mid[i] + gain * in[i];
}

int main(int argc, char **argv)
{
    const int n = argc > 2 ? atoi(argv[2]) : 100, count = 80 * n;
    pairs(count);
    heights(n);
    length_from_index(count);
    restarts(n);
    edge[0] = tail(count);
    edge[1] = corner(n);
    gain = 2;
    scale(count);
    gain = 5;
    blend(count);
    printf("%g\n", out[n] + edge[0] + edge[1] + grid[1][2] + edge[3]);
}
