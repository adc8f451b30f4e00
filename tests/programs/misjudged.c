// Loops that invite a wrong price or a partial step. The argument names one.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline, noipa))

enum { ROWS = 20000, COLUMNS = 16, SIDE = 300 };

APART static void real_sums(const int *row, const double *table, double *sum, int rows, int columns)
{
    for (int k = 0; k < columns; k++) {
        double own = 0;
        for (int i = 0; i < rows; i++) own += table[row[i] * columns + k] * 0.5 + 1; // REAL
        sum[k] = own;
    }
}

APART static void whole_sums(const int *row, const long *table, long *sum, int rows, int columns)
{
    for (int k = 0; k < columns; k++) {
        long own = 0;
        for (int i = 0; i < rows; i++) own += table[row[i] * columns + k] * 5 + 1; // WHOLE
        sum[k] = own;
    }
}

APART static void moments(const double *x, double *first, double *second, double *third, int n)
{
    for (int i = 0; i < n; i++) {
        *first += x[i];                // SUMS
        *second += x[i] * x[i];        // SUMS
        *third += x[i] * x[i] * x[i];  // SUMS
    }
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    int *row = malloc(ROWS * sizeof *row);
    double *real = calloc(ROWS * COLUMNS, sizeof *real), real_sum[COLUMNS] = {0};
    long *whole = calloc(ROWS * COLUMNS, sizeof *whole), whole_sum[COLUMNS] = {0};
    for (int i = 0; i < ROWS; i++) row[i] = rand() % ROWS;
    for (int round = 0; round < 4; round++) {
        if (!strcmp(name, "REAL")) real_sums(row, real, real_sum, ROWS, COLUMNS);
        if (!strcmp(name, "WHOLE")) whole_sums(row, whole, whole_sum, ROWS, COLUMNS);
        for (int k = 0; k < 1000 && !strcmp(name, "SUMS"); k++)
            moments(real, real_sum, real_sum + 1, real_sum + 2, SIDE);
    }
    printf("%g %ld\n", real_sum[1], whole_sum[1]);
}
