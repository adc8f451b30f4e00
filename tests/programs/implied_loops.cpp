// Nests that member functions and range loops hide. Each kernel walks down the columns, or sweeps the same data twice.
#include <cstdio>
#include <cstdlib>
#include <vector>
#define KERNEL __attribute__((noinline))

using Series = std::vector<double>;

struct Grid {
    size_t rows, columns;
    Series cells;
    double at(size_t row, size_t column) const { return cells[row * columns + column]; }
    double column_sum(size_t column) const
    {
        double sum = 0;
        for (size_t row = 0; row < rows; ++row)
            sum += at(row, column);
        return sum;
    }
};

KERNEL void sums(const Grid &grid, Series &out)
{
    for (size_t c = 0; c < grid.columns; ++c)
        out[c] = grid.column_sum(c) / 2;
}

class Account {
public:
    explicit Account(size_t days) : flows(days, 0.25) {}
    double settle(size_t day) { return balance += flows[day]; }

private:
    Series flows;
    double balance = 0;
};

KERNEL void settle_all(std::vector<Account> &accounts, Series &out)
{
    for (size_t day = 0; day < out.size(); day++) {
        double total = 0;
        for (Account &account : accounts)
            total += account.settle(day);
        out[day] = total;
    }
}

KERNEL double damp(Series &values)
{
    for (double &value : values)
        value *= 0.75;
    double energy = 0;
    for (double speed : values)
        energy += speed * speed;
    return energy;
}

static void show(const Series &x)
{
    double sum = 0;
    for (size_t k = 0; k < x.size(); k++)
        sum += x[k] * (k % 7 + 1);
    printf("%a\n", sum);
}

int main(int argc, char **argv)
{
    const size_t n = atol(argv[argc - 1]);
    Grid grid{n, n, Series(n * n)};
    for (size_t k = 0; k < n * n; k++)
        grid.cells[k] = k % 11 * 0.3;
    Series out(n);
    std::vector<Account> accounts(n, Account(n));
    for (int step = 0; step < 2; step++) {
        sums(grid, out), show(out);
        settle_all(accounts, out), show(out);
    }
    for (int step = 0; step < 8; step++)
        printf("%a\n", damp(grid.cells));
    return 0;
}
