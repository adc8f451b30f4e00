// Turns the axial slices of a CT scan into sagittal ones, in Hounsfield units within a display window.
// The fastest axis of the input is the slowest of the output; tile those two loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <cstdint>
#include <vector>

// The height of the slab around the spine.
constexpr int ROWS = 80;

template <class Voxel> struct Volume {
    int slices, rows, columns;
    std::vector<Voxel> voxels;

    Volume(int s, int r, int c) : slices(s), rows(r), columns(c), voxels(size_t(s) * r * c) {}
    Voxel &at(int s, int r, int c) { return voxels[(size_t(s) * rows + r) * columns + c]; }
    Voxel at(int s, int r, int c) const { return voxels[(size_t(s) * rows + r) * columns + c]; }
};

struct Window {
    float slope, intercept, low, high;

    float operator()(int16_t stored) const { return std::min(std::max(slope * stored + intercept, low), high); }
};

KERNEL void before(const Volume<int16_t> &axial, Window window, Volume<float> &sagittal)
{
    for (int z = 0; z < axial.slices; ++z)
        for (int y = 0; y < axial.rows; ++y)
            for (int x = 0; x < axial.columns; ++x)
                sagittal.at(x, y, z) = window(axial.at(z, y, x)); // HOT
}

KERNEL void after(const Volume<int16_t> &axial, Window window, Volume<float> &sagittal)
{
    constexpr int EDGE = 32;
    for (int z0 = 0; z0 < axial.slices; z0 += EDGE) {
        const int z1 = std::min(z0 + EDGE, axial.slices);
        for (int x0 = 0; x0 < axial.columns; x0 += EDGE) {
            const int x1 = std::min(x0 + EDGE, axial.columns);
            for (int y = 0; y < axial.rows; ++y)
                for (int x = x0; x < x1; ++x)
                    for (int z = z0; z < z1; ++z)
                        sagittal.at(x, y, z) = window(axial.at(z, y, x));
        }
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const int n = opt.n;
    Volume<int16_t> axial(n, ROWS, n);
    Volume<float> sagittal(n, ROWS, n);
    long index = 0;
    for (int16_t &voxel : axial.voxels)
        voxel = int16_t(2000 * sample(index++));
    double start = now();
    (opt.after ? after : before)(axial, Window{1, -1024, -450, 600}, sagittal);
    double seconds = now() - start, sum = 0;
    for (float voxel : sagittal.voxels)
        sum += double(1 + index++ % 11) * voxel * voxel;
    report(sum, seconds);
    return 0;
}
