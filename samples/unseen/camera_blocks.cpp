// Estimates the sensor noise of an inspection camera from the cosine transform of each 8 by 8 block.
// Healthy: the second pass walks down columns, but of a block that stays in the L1.
#include "../kernels/harness.h"
#include <array>
#include <cmath>
#include <vector>

using Block = std::array<std::array<float, 8>, 8>;

struct Frame {
    size_t width, height;
    std::vector<float> pixels;
    const float *row(size_t y) const { return pixels.data() + y * width; }
};

static float high_band_energy(const Frame &frame, size_t top, size_t left, const Block &basis)
{
    Block half;
    for (size_t y = 0; y < 8; y++)
        for (size_t u = 4; u < 8; u++) {
            float sum = 0;
            for (size_t x = 0; x < 8; x++)
                sum += basis[u][x] * frame.row(top + y)[left + x]; // HOT
            half[y][u] = sum;
        }
    float energy = 0;
    for (size_t u = 4; u < 8; u++)
        for (size_t v = 4; v < 8; v++) {
            float sum = 0;
            for (size_t y = 0; y < 8; y++)
                sum += basis[v][y] * half[y][u];
            energy += sum * sum;
        }
    return energy;
}

KERNEL void before(const Frame &frame, const Block &basis, double *noise)
{
    for (size_t top = 0; top + 8 <= frame.height; top += 8)
        for (size_t left = 0; left + 8 <= frame.width; left += 8)
            *noise++ = high_band_energy(frame, top, left, basis); // HOT
}

KERNEL void after(const Frame &frame, const Block &basis, double *noise)
{
    before(frame, basis, noise);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    size_t n = opt.n;
    Frame frame{n, n, std::vector<float>(n * n)};
    for (size_t i = 0; i < n * n; i++)
        frame.pixels[i] = sample(i);
    Block basis;
    for (int u = 0; u < 8; u++)
        for (int x = 0; x < 8; x++)
            basis[u][x] = 0.5 * std::cos(M_PI * u * (x + 0.5) / 8);
    std::vector<double> noise(n / 8 * (n / 8));
    double start = now();
    (opt.after ? after : before)(frame, basis, noise.data());
    double seconds = now() - start;
    report(checksum(noise.data(), noise.size()), seconds);
    return 0;
}
