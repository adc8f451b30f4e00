// Adds the slope of a terrain layer, read through a virtual call, to a shading map.
// The inner loop steps from row to row; interchange the loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Layer {
    virtual ~Layer() = default;
    virtual double slope(long x, long y) const = 0;
};

struct Raster : Layer {
    const double *height;
    long width;
    explicit Raster(long n) : height(new_samples(n * n)), width(n) {}
    double slope(long x, long y) const override
    {
        return height[y * width + x] - height[y * width + x - 1]; // HOT
    }
};

KERNEL void before(const Layer &layer, double *shade, long n)
{
    for (long x = 1; x < n; x++)
        for (long y = 0; y < n; y++)
            shade[y * n + x] += 0.3 * layer.slope(x, y); // HOT
}

KERNEL void after(const Layer &layer, double *shade, long n)
{
    for (long y = 0; y < n; y++)
        for (long x = 1; x < n; x++)
            shade[y * n + x] += 0.3 * layer.slope(x, y);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Raster terrain(n);
    double *shade = new_samples(n * n);
    double start = now();
    for (int step = 0; step < 2; step++)
        (opt.after ? after : before)(terrain, shade, n);
    double seconds = now() - start;
    report(checksum(shade, n * n), seconds);
    return 0;
}
