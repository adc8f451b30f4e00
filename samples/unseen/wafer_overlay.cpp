// Compares two height scans of a wafer, the second taken after a quarter turn, to isolate the gauge's own error.
// One scan is read by rows and the other by columns, whichever loop is inside; tile.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

template <typename T> struct Map {
    explicit Map(int side) : side(side), data(size_t(side) * side) {}
    T &at(int row, int col) { return data[size_t(row) * side + col]; }
    const T &at(int row, int col) const { return data[size_t(row) * side + col]; }

    int side;
    std::vector<T> data;
};

struct Tilt {
    double piston, per_row, per_col;
    double operator()(int row, int col) const { return piston + per_row * row + per_col * col; }
};

KERNEL void before(const Map<double> &upright, const Map<double> &turned, Tilt chuck, Map<double> &error)
{
    const int side = error.side;
    for (int row = 0; row < side; ++row)
        for (int col = 0; col < side; ++col) {
            const double same_spot = turned.at(side - 1 - col, row); // HOT
            error.at(row, col) = 0.5 * (upright.at(row, col) - same_spot) - chuck(row, col);
        }
}

KERNEL void after(const Map<double> &upright, const Map<double> &turned, Tilt chuck, Map<double> &error)
{
    const int side = error.side;
    constexpr int tile = 16;
    for (int top = 0; top < side; top += tile)
        for (int left = 0; left < side; left += tile)
            for (int row = top; row < std::min(top + tile, side); ++row)
                for (int col = left; col < std::min(left + tile, side); ++col) {
                    const double same_spot = turned.at(side - 1 - col, row);
                    error.at(row, col) = 0.5 * (upright.at(row, col) - same_spot) - chuck(row, col);
                }
}

static Map<double> scan(int side, long seed)
{
    Map<double> heights(side);
    std::generate(heights.data.begin(), heights.data.end(), [&seed] { return sample(seed++); });
    return heights;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const auto upright = scan(opt.n, 0), turned = scan(opt.n, 77);
    Map<double> error(opt.n);
    double start = now();
    (opt.after ? after : before)(upright, turned, Tilt{0.01, 2e-5, -1e-5}, error);
    double seconds = now() - start;
    report(checksum(error.data.data(), error.data.size()), seconds);
    return 0;
}
