// One accessor serves a walk along the rows, and one down the columns.
#include "../../samples/kernels/harness.h"

enum { N = 401 };

KERNEL double cell(const double *table, long row, long column) { return table[row * N + column]; }

KERNEL void by_columns(const double *table, double *sums)
{
    for (long column = 0; column < N; column++)
        for (long row = 0; row < N; row++)
            sums[column] += cell(table, row, column);
}

KERNEL void by_rows(const double *table, double *sums)
{
    for (long row = 0; row < N; row++)
        for (long column = 0; column < N; column++)
            sums[column] += cell(table, row, column);
}

int main(void)
{
    double *table = new_samples(N * N), *sums = new_samples(N);
    by_rows(table, sums);
    by_columns(table, sums);
    report(checksum(sums, N), 0);
}
