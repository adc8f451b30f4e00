// Nests in idioms that a parser or a proof may trip over.
#include <cstdio>
#include <cstdlib>
#include <vector>

#define KERNEL __attribute__((noinline))

struct Table {
    int n;
    std::vector<double> cells;
    explicit Table(int side) : n(side), cells(size_t(side) * side)
    {
        for (size_t k = 0; k < cells.size(); k++)
            cells[k] = k % 13;
    }
    double &operator()(int i, int j) { return cells[size_t(i) * n + j]; }
    double &at(int i, int j) { return cells[size_t(i) * n + j]; }
};

// The grammar can take the first assignment for a pure virtual function.
KERNEL void restart(Table &t, Table &from, int n)
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
            t(i, j) = 0;
            t(i, j) += from(i, j);
        }
}

#define CELL(table, i, j) ((table)->cells[size_t(i) * (table)->n + (j)])

// The macro names an element, and looks nothing up.
KERNEL void halve(Table *t, int n)
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            CELL(t, i, j) = 0.5 * CELL(t, i, j) + j;
}

// The two halves want opposite orders.
KERNEL void opposed(Table &a, Table &b, Table &c, Table &d, int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            a.at(i, j) += 0.5 * b.at(i, j);
            double &own = c.at(j, i);
            own += 0.25 * d.at(j, i);
        }
}

static double ice[200][512];

// The first column has none to its left.
KERNEL void flow(int steps)
{
    for (int step = 0; step < steps; step++)
        for (int x = 0; x < 512; x++)
            if (x > 0)
                for (int z = 1; z < 199; z++)
                    ice[z][x] = 0.25 * (ice[z + 1][x - 1] + ice[z][x]) + z;
}

struct Solver {
    long count;
    double *r, *rhs, rho, norm;
};

static double dot(long n, const double *x, const double *y)
{
    double sum = 0;
    for (long i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

// The first result is stored between the loops, beside what they read.
KERNEL void products(Solver *s)
{
    s->rho = dot(s->count, s->r, s->rhs);
    s->norm = dot(s->count, s->rhs, s->r);
}

static double total(const double *values, size_t count)
{
    double sum = 0;
    for (size_t k = 0; k < count; k++)
        sum += values[k] * (k % 7);
    return sum;
}

int main(int, char **argv)
{
    const int n = std::atoi(argv[1]);
    Table a(n), b(n), c(n), d(n);
    restart(a, b, n);
    for (Table *each : {&b, &d, &b})
        halve(each, n);
    opposed(a, b, c, d, n);
    flow(n / 40);
    Solver s{long(n) * n, a.cells.data(), c.cells.data(), 0, 0};
    for (int step = 0; step < 5; step++) {
        products(&s);
        std::printf("%a %a\n", s.rho, s.norm);
    }
    for (int z = 0; z < 200; z++)
        std::printf("%a\n", total(ice[z], 512));
}
