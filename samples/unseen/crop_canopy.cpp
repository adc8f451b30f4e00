// Estimates the daily growth of crops from the red and near-infrared bands of a satellite image.
// Every stage passes over whole rasters that do not fit in the cache; fuse the stages.
#include "../kernels/harness.h"
#include <vector>

struct Raster {
    Raster(int rows, int cols, long seed) : rows(rows), cols(cols), pixels(size_t(rows) * cols)
    {
        for (size_t p = 0; p < pixels.size(); ++p)
            pixels[p] = sample(seed + p);
    }
    double &operator()(int r, int c) { return pixels[size_t(r) * cols + c]; }

    int rows, cols;
    std::vector<double> pixels;
};

struct Calibration {
    double gain, haze;
    double reflectance(double count) const { return gain * count - haze; }
};

struct Scene {
    Scene(int rows, int cols) : red(rows, cols, 0), nir(rows, cols, 4), cover(rows, cols, 9), biomass(rows, cols, 21) {}
    Raster red, nir, cover, biomass;
};

constexpr Calibration red_band{0.2, 0.01}, nir_band{0.6, 0.004};
constexpr double soil_slope = 1.17;

KERNEL void before(Scene &s, double growth_at_full_cover)
{
    const int rows = s.red.rows, cols = s.red.cols;
    for (int r = 0; r < rows; ++r)
        for (int c = 0; c < cols; ++c)
            s.red(r, c) = red_band.reflectance(s.red(r, c)); // HOT
    for (int r = 0; r < rows; ++r)
        for (int c = 0; c < cols; ++c)
            s.nir(r, c) = nir_band.reflectance(s.nir(r, c)); // HOT
    for (int r = 0; r < rows; ++r)
        for (int c = 0; c < cols; ++c)
            s.cover(r, c) = 1.6 * (s.nir(r, c) - soil_slope * s.red(r, c)); // HOT
    for (int r = 0; r < rows; ++r)
        for (int c = 0; c < cols; ++c)
            s.biomass(r, c) += growth_at_full_cover * s.cover(r, c) * (1 - s.red(r, c)); // HOT
}

KERNEL void after(Scene &s, double growth_at_full_cover)
{
    const int rows = s.red.rows, cols = s.red.cols;
    for (int r = 0; r < rows; ++r)
        for (int c = 0; c < cols; ++c) {
            s.red(r, c) = red_band.reflectance(s.red(r, c));
            s.nir(r, c) = nir_band.reflectance(s.nir(r, c));
            s.cover(r, c) = 1.6 * (s.nir(r, c) - soil_slope * s.red(r, c));
            s.biomass(r, c) += growth_at_full_cover * s.cover(r, c) * (1 - s.red(r, c));
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Scene scene(opt.n, opt.n + opt.n / 5);
    double start = now();
    (opt.after ? after : before)(scene, 0.024);
    double seconds = now() - start;
    report(checksum(scene.biomass.pixels.data(), scene.biomass.pixels.size()), seconds);
    return 0;
}
