// Merges the two read directions of a chromosome contact map and divides out the bias of each bin.
// Each pair touches a cell and its mirror image across the diagonal; tile the triangle.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

template <typename T> class Square {
    size_t order;
    std::vector<T> cells;

public:
    Square(size_t n, T value) : order(n), cells(n * n, value) {}
    size_t size() const { return order; }
    T &operator()(size_t row, size_t column) { return cells[row * order + column]; }
};

static inline void merge(Square<double> &map, const std::vector<double> &weight, size_t i, size_t j)
{
    const double contacts = (map(i, j) + map(j, i)) * weight[i] * weight[j]; // HOT
    map(i, j) = contacts;
    map(j, i) = contacts; // HOT
}

KERNEL void before(Square<double> &map, const std::vector<double> &weight)
{
    for (size_t i = 0; i < map.size(); ++i)
        for (size_t j = i + 1; j < map.size(); ++j)
            merge(map, weight, i, j); // HOT
}

KERNEL void after(Square<double> &map, const std::vector<double> &weight)
{
    constexpr size_t tile = 16;
    const size_t bins = map.size();
    for (size_t i0 = 0; i0 < bins; i0 += tile)
        for (size_t j0 = i0; j0 < bins; j0 += tile)
            for (size_t i = i0; i < std::min(i0 + tile, bins); ++i)
                for (size_t j = std::max(j0, i + 1); j < std::min(j0 + tile, bins); ++j)
                    merge(map, weight, i, j);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const size_t n = opt.n;
    Square<double> map(n, 1.0);
    std::vector<double> weight(n);
    for (size_t i = 0; i < n; ++i) {
        weight[i] = 0.5 + sample(i);
        for (size_t j = 0; j < n; ++j)
            map(i, j) = sample(i * n + j);
    }
    double start = now();
    (opt.after ? after : before)(map, weight);
    double seconds = now() - start;
    report(checksum(&map(0, 0), n * n), seconds);
    return 0;
}
