// Loops that invite a wrong price, a partial step or a rash remedy. The argument names one.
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

typedef struct { double speed, unused[30], width; } Cell;
typedef struct { double store, inflow; long below, unused; } Basin;

// Each patch starts where a list says.
APART static double fastest(const Cell *cells, const int *starts, int patches)
{
    double sum = 0;
    for (int patch = 0; patch < patches; patch++)
        for (int c = starts[patch]; c < starts[patch + 1]; c++) sum += cells[c].speed * cells[c].width; // PATCHES
    return sum;
}

// Each column needs the results of those before it.
APART static void relax(const double *table, const int *order, double *level, int n)
{
    for (int visit = 0; visit < n; visit++) {
        double sum = 0;
        for (int i = 0; i < n; i++) sum += table[i * n + order[visit]] * level[i]; // ORDERED
        level[order[visit]] = sum;
    }
}

// Sorted lookups would send the water another way.
APART static void drain(Basin *basins, const int *order, int n)
{
    for (int i = 0; i < n; i++) {
        Basin *own = basins + order[i];
        basins[own->below].inflow += 0.5 * (own->store += own->inflow); // DRAIN
    }
}

// A short inner loop keeps the core from reaching the next lookup.
APART static double series(const double *table, const int *at, int n, int terms)
{
    double sum = 0;
    for (int i = 0; i < n; i++) {
        const double x = table[at[i]]; // SERIES
        double value = 1;
        for (int term = 0; term < terms; term++) value = 1 - x * value;
        sum += value;
    }
    return sum;
}

APART static int *shuffled(int n)
{
    int *order = malloc(n * sizeof *order);
    for (int i = 0; i < n; i++) {
        const int other = rand() % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static double through_lists(const char *name)
{
    enum { PATCHES = 40, LONG = 4000000 };
    double sum = 0, level[SIDE] = {1};
    int starts[PATCHES + 1] = {0};
    if (!strcmp(name, "PATCHES")) {
        for (int i = 0; i < PATCHES; i++) starts[i + 1] = starts[i] + 100 + rand() % 100;
        const Cell *cells = calloc(starts[PATCHES], sizeof *cells);
        for (int round = 0; round < 30; round++) sum += fastest(cells, starts, PATCHES);
    }
    if (!strcmp(name, "ORDERED")) {
        const double *table = calloc(SIDE * SIDE, sizeof *table);
        const int *order = shuffled(SIDE);
        for (int round = 0; round < 10; round++) relax(table, order, level, SIDE);
    }
    if (!strcmp(name, "DRAIN")) {
        Basin *basins = calloc(10 * ROWS, sizeof *basins);
        const int *order = shuffled(10 * ROWS);
        for (int i = 1; i < 10 * ROWS; i++) basins[order[i - 1]].below = order[i];
        for (int round = 0; round < 10; round++) drain(basins, order, 10 * ROWS);
    }
    if (!strcmp(name, "SERIES")) {
        int *at = malloc(10 * ROWS * sizeof *at);
        for (int i = 0; i < 10 * ROWS; i++) at[i] = rand() % LONG;
        sum = series(calloc(LONG, sizeof(double)), at, 10 * ROWS, 16);
    }
    return sum + level[1];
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
    printf("%g %ld\n", real_sum[1] + through_lists(name), whole_sum[1]);
}
