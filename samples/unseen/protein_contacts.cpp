// Blends the two directions of a predicted residue contact map into one score for each pair.
// One operand is read by rows and its mirror by columns, so no loop order suits both; tile the loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

template <class T> struct Square {
    int size;
    std::vector<T> cells;
    explicit Square(int n) : size(n), cells(size_t(n) * n) {}
    T *operator[](int row) { return &cells[size_t(row) * size]; }
};

constexpr int min_separation = 4;

static inline void reconcile(Square<double> &map, const std::vector<double> &trust, int i, int j)
{
    double forward = map[i][j];
    double backward = map[j][i]; // HOT
    double agreed = 0.5 * (trust[i] * forward + trust[j] * backward);
    map[i][j] = agreed;
    map[j][i] = agreed; // HOT
}

KERNEL void before(Square<double> &map, const std::vector<double> &trust)
{
    for (int i = 0; i < map.size; i++)
        for (int j = i + min_separation; j < map.size; j++)
            reconcile(map, trust, i, j); // HOT
}

KERNEL void after(Square<double> &map, const std::vector<double> &trust)
{
    constexpr int tile = 8;
    for (int i0 = 0; i0 < map.size; i0 += tile)
        for (int j0 = i0; j0 < map.size; j0 += tile)
            for (int i = i0; i < std::min(i0 + tile, map.size); i++)
                for (int j = std::max(j0, i + min_separation); j < std::min(j0 + tile, map.size); j++)
                    reconcile(map, trust, i, j);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Square<double> map(n);
    std::vector<double> trust(n);
    for (long i = 0; i < n * n; i++)
        map.cells[i] = sample(i);
    for (long i = 0; i < n; i++)
        trust[i] = 0.8 + 0.2 * sample(i);
    double start = now();
    for (int round = 0; round < 3; round++)
        (opt.after ? after : before)(map, trust);
    double seconds = now() - start;
    report(checksum(map.cells.data(), n * n), seconds);
    return 0;
}
