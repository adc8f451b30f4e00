// Product of a sparse matrix in compressed rows and a vector.
// Problem: the columns are numbered with no regard to the mesh, so the loop gathers from all over x. No
// loop change helps. Fix: renumber the columns in the order that the rows use them.
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "harness.h"

struct Matrix {
    std::vector<int> row_start, column;
    std::vector<float> value;
};

KERNEL void before(const Matrix &a, const std::vector<double> &x, std::vector<double> &y)
{
    for (size_t row = 0; row < y.size(); row++) {
        double sum = 0;
        for (int k = a.row_start[row]; k < a.row_start[row + 1]; k++)
            sum += a.value[k] * x[a.column[k]]; // HOT
        y[row] = sum;
    }
}

KERNEL void after(const Matrix &a, const std::vector<double> &x, std::vector<double> &y)
{
    for (size_t row = 0; row < y.size(); row++) {
        double sum = 0;
        for (int k = a.row_start[row]; k < a.row_start[row + 1]; k++)
            sum += a.value[k] * x[a.column[k]];
        y[row] = sum;
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n, per_row = 8, rows = n / per_row;
    std::vector<int> number(n);
    std::iota(number.begin(), number.end(), 0);
    if (!opt.after)
        std::shuffle(number.begin(), number.end(), std::minstd_rand(1));
    const long entries = rows * per_row;
    Matrix a{std::vector<int>(rows + 1), std::vector<int>(entries), std::vector<float>(entries)};
    std::vector<double> x(n), y(rows);
    for (long k = 0; k < entries; k++) {
        a.row_start[k / per_row + 1] = k + 1;
        a.column[k] = number[k];
        a.value[k] = sample(3 * k);
        x[number[k]] = sample(k);
    }

    const double start = now();
    for (int rep = 0; rep < 8; rep++)
        (opt.after ? after : before)(a, x, y);
    const double seconds = now() - start;

    report(checksum(y.data(), rows), seconds);
    return 0;
}
