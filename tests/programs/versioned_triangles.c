// Triangles whose loops gcc -O3 rotates or compiles twice. Usage: versioned_triangles before N
#include <stdio.h>
#include <stdlib.h>

// Row 0 runs in a scalar version of the vector loop.
static void gram(int n, double (*out)[n], double (*x)[n], double (*y)[n])
{
    for (int row = 0; row < n; row++)
        for (int term = 0; term < n; term++)
            for (int column = 0; column <= row; column++)
                out[row][column] += x[column][term] * y[row][term] + y[column][term] * x[row][term]; // LEGAL
}

// The load of the sum moves to the end of the iteration before, and the last row gets a loop without the inner one.
static void sweep_up(int n, double (*weight)[n], double (*x)[n])
{
    for (int row = 0; row < n; row++)
        for (int column = 0; column < n; column++) {
            for (int below = row + 1; below < n; below++)
                x[row][column] += weight[below][row] * x[below][column]; // LEGAL
            x[row][column] *= 0.5;
        }
}

// The same code, but each column starts from what the one before has left in the next.
static void sweep_on(int n, double (*weight)[n], double (*x)[n])
{
    for (int row = 0; row < n; row++)
        for (int column = 0; column < n - 1; column++) {
            for (int below = row + 1; below < n; below++)
                x[row][column] += weight[below][row] * x[below][column]; // ILLEGAL
            x[row][column + 1] *= 0.5 * x[row][column];
        }
}

// Here the user carries the next element, which the inner loop then overwrites.
static void read_ahead(int n, double (*weight)[n], double (*x)[n])
{
    for (int row = 0; row < n; row++) {
        double first = x[row][0];
        for (int column = 0;; column++) {
            for (int below = row + 1; below < n; below++)
                x[row][column] += first * weight[below][row] * x[below][column]; // ILLEGAL
            if (column == n - 1) break;
            first = x[row][column + 1];
        }
    }
}

int main(int argc, char **argv)
{
    const int n = argc > 2 ? atoi(argv[2]) : 100;
    double(*all)[n][n] = malloc(9 * sizeof *all), sum = 0;
    for (int i = 0; i < 9 * n * n; i++) ((double *)all)[i] = (i % 17) * 1e-4;
    gram(n, all[0], all[1], all[2]);
    sweep_up(n, all[3], all[4]);
    sweep_on(n, all[5], all[6]);
    read_ahead(n, all[7], all[8]);
    for (int i = 0; i < 9 * n * n; i++) sum += ((double *)all)[i];
    printf("%g\n", sum);
    free(all);
}
