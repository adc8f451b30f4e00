// Tunes the signals of a tram network by flipping, one at a time, the most promising of a few junctions.
// Each flip reads the column of the knock-on table that the search has just picked; transpose the table.
#include "../kernels/harness.h"
#include <vector>

// The first junctions of the network have signals.
constexpr size_t signals = 300;

class Table {
    std::vector<std::vector<float>> rows;

public:
    Table(size_t height, size_t width) : rows(height, std::vector<float>(width)) {}
    float &at(size_t row, size_t column) { return rows[row][column]; }
    float at(size_t row, size_t column) const { return rows[row][column]; } // HOT

    Table transposed() const
    {
        Table t(rows[0].size(), rows.size());
        for (size_t i = 0; i < t.rows.size(); ++i)
            for (size_t j = 0; j < rows.size(); ++j)
                t.rows[i][j] = rows[j][i];
        return t;
    }
};

// `knock_on(j, k)` is the change of the saving at junction j when junction k flips.
template <class Lookup> static void tune(std::vector<double> &saving, long flips, Lookup knock_on)
{
    const size_t n = saving.size();
    for (long flip = 0; flip < flips; ++flip) {
        size_t flipped = flip % signals;
        for (long draw = 0; draw < 4; ++draw) {
            const size_t candidate = signals * sample(4 * flip + draw);
            if (saving[candidate] > saving[flipped])
                flipped = candidate;
        }
        saving[flipped] = -saving[flipped];
        for (size_t j = 0; j < n; ++j)
            saving[j] += knock_on(j, flipped); // HOT
    }
}

KERNEL void before(const Table &table, std::vector<double> &saving, long flips)
{
    tune(saving, flips, [&](size_t j, size_t k) { return table.at(j, k); }); // HOT
}

KERNEL void after(const Table &table, std::vector<double> &saving, long flips)
{
    const Table by_cause = table.transposed();
    tune(saving, flips, [&](size_t j, size_t k) { return by_cause.at(k, j); });
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const size_t junctions = 2000;
    Table table(junctions, signals);
    std::vector<double> saving(junctions);
    for (size_t j = 0; j < junctions; ++j) {
        saving[j] = 20 * sample(j);
        for (size_t k = 0; k < signals; ++k)
            table.at(j, k) = sample(j * signals + k) - 0.5;
    }
    double start = now();
    (opt.after ? after : before)(table, saving, opt.n);
    double seconds = now() - start;
    report(checksum(saving.data(), junctions), seconds);
    return 0;
}
