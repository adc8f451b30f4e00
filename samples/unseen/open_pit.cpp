// Finds the most valuable outline of an open pit in one section of a mine, column by column.
// Interchange is tempting but illegal: a block needs the level below it in the previous column.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

class Section {
public:
    Section(int levels, int columns, double value)
        : levels(levels), columns(columns), blocks_(size_t(levels) * columns, value)
    {
    }
    double *operator[](int level) { return &blocks_[size_t(level) * columns]; }
    const double *operator[](int level) const { return &blocks_[size_t(level) * columns]; }

    const int levels, columns;

private:
    std::vector<double> blocks_;
};

// A wall may rise or fall by one level from one column to the next.
static inline double best_neighbour(const Section &pit, int level, int column)
{
    return std::max({pit[level - 1][column - 1], pit[level][column - 1], pit[level + 1][column - 1]}); // HOT
}

KERNEL void before(const Section &stack, Section &pit)
{
    for (int column = 1; column < pit.columns; ++column)
        for (int level = 1; level < pit.levels - 1; ++level)
            pit[level][column] = stack[level][column] + best_neighbour(pit, level, column); // HOT
}

KERNEL void after(const Section &stack, Section &pit)
{
    for (int level = 1; level < pit.levels - 1; ++level)
        for (int column = 1; column < pit.columns; ++column)
            pit[level][column] = stack[level][column] + best_neighbour(pit, level, column);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const int levels = opt.n, columns = 2 * opt.n;
    // A stack is a block with all the blocks above it. Level 0 is the air.
    Section stack(levels, columns, 0), pit(levels, columns, -1e4);
    std::fill_n(pit[0], columns, 0.0);
    for (int level = 1; level < levels; ++level)
        for (int column = 0; column < columns; ++column) {
            const double ore = sample(long(level) * columns + column), cost = 0.3 + 0.5 * level / levels;
            stack[level][column] = stack[level - 1][column] + ore - cost;
        }
    double start = now();
    (opt.after ? after : before)(stack, pit);
    double seconds = now() - start;
    report(checksum(pit[0], long(levels) * columns), seconds);
    return 0;
}
