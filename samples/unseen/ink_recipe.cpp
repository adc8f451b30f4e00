// Predicts the colour of printing ink recipes from the spectra of their pigments.
// Nothing is wrong: the pigment table is read by columns, but it fits in the first cache.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

constexpr int pigments = 8, bands = 16;

struct Palette {
    double absorb[pigments][bands];
    double eye[bands];

    Palette()
    {
        for (int b = 0; b < bands; ++b) {
            eye[b] = sample(b + 40);
            for (int p = 0; p < pigments; ++p)
                absorb[p][b] = sample(p * bands + b);
        }
    }
};

static inline double reflectance(double absorbed)
{
    return 1 / (1 + 2 * absorbed);
}

KERNEL void before_and_after(const Palette &palette, const double *share, std::vector<double> &lightness)
{
    for (size_t r = 0; r < lightness.size(); ++r) {
        double seen = 0;
        for (int b = 0; b < bands; ++b) {
            double absorbed = 0;
            for (int p = 0; p < pigments; ++p)
                absorbed += share[r * pigments + p] * palette.absorb[p][b]; // HOT
            seen += palette.eye[b] * reflectance(absorbed);
        }
        lightness[r] = seen;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const Palette palette;
    const double *share = new_samples(n * pigments);
    std::vector<double> lightness(n);
    double start = now();
    before_and_after(palette, share, lightness);
    double seconds = now() - start;
    report(checksum(lightness.data(), n), seconds);
    return 0;
}
