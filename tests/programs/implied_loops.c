// Nests whose loops lie in several functions. Each kernel walks down the columns, or sweeps the same data twice.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline)) static

typedef struct {
    int rows, columns;
    double *cell;
} Table;

__attribute__((noinline)) void axpy(long n, double a, const double *x, long incx, double *y, long incy)
{
    for (long i = 0; i < n; i++)
        y[i * incy] += a * x[i * incx];
}

KERNEL void scale_columns(long n, const double *w, const double *x, double *y)
{
    for (long j = 0; j < n; j++) axpy(n, w[j], x + j, n, y + j, n);
}

// The length of one column.
static double norm_of(const Table *t, int column)
{
    const int rows = t->rows;
    double sum = 0;
    for (int i = 0; i < rows; i++) {
        // Each element counts twice.
        double x = t->cell[i * t->columns + column];
        sum += x * x;
    }
    return sqrt(sum);
}

KERNEL void norms(Table t, double *out)
{
    for (int i = 0; i < t.columns; i++)
        out[i] = 1 + norm_of(&t, i); // one for each column
}

static void blend(Table *t, int row, int column)
{
    double *own = &t->cell[row * t->columns + column];
    *own = 0.5 * *own + row;
}

KERNEL void blend_all(Table *t)
{
    const int rows = t->rows, columns = t->columns;
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++)
            blend(t, i, j);
}

static void shift(double *x, const double *by, long count)
{
    for (long i = 0; i < count; i++)
        x[i] += by[i];
}

static double mean_product(const double *x, const double *y, long count)
{
    double sum = 0;
    for (long k = 0; k < count; k++)
        sum += x[k] * y[k];
    return sum / (count + 1);
}

KERNEL double shift_and_weigh(double *x, const double *y, long size)
{
    shift(x, y, size);
    double weight = mean_product(x, y, size);
    return weight;
}

static void show(const double *x, long count)
{
    double sum = 0;
    for (long k = 0; k < count; k += 1 + count / 999)
        sum += x[k] * (k % 7 + 1);
    printf("%a\n", sum);
}

int main(int argc, char **argv)
{
    long n = atol(argv[argc - 1]);
    double *x = malloc((n * n + 1) * sizeof *x), *y = malloc((n * n + 1) * sizeof *y), *w = malloc((n + 1) * sizeof *w);
    for (long k = 0; k < n * n; k++)
        x[k] = k % 11 * 0.3, y[k] = k % 5 * 0.7;
    Table t = {n, n, x};
    norms(t, w), show(w, n);
    scale_columns(n, w, x, y), show(y, n * n);
    blend_all(&t), show(x, n * n);
    for (int step = 0; step < 6; step++)
        printf("%a\n", shift_and_weigh(x, y, n * n));
    free(x), free(y), free(w);
    return 0;
}
