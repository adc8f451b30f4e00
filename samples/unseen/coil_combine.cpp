// Combines the images of four MRI receiver coils into one volume, weighting each by its sensitivity.
// The voxel loops run x, y, z around a short coil loop, but x is contiguous; interchange them.
#include "../kernels/harness.h"
#include <vector>

struct Phasor {
    float re, im;
};

template <class T> class Volume {
    std::vector<T> voxels;

public:
    const int nx, ny, nz;

    Volume(int nx, int ny, int nz) : voxels(size_t(nx) * ny * nz), nx(nx), ny(ny), nz(nz) {}
    T &operator()(int x, int y, int z) { return voxels[(size_t(z) * ny + y) * nx + x]; } // HOT
    const T &operator()(int x, int y, int z) const { return voxels[(size_t(z) * ny + y) * nx + x]; } // HOT
    std::vector<T> &flat() { return voxels; }
};

struct Coil {
    Volume<Phasor> image, sensitivity;
};

static inline double combine(const std::vector<Coil> &coils, int x, int y, int z)
{
    float signal = 0;
    for (const Coil &coil : coils) {
        const Phasor m = coil.image(x, y, z); // HOT
        const Phasor s = coil.sensitivity(x, y, z); // HOT
        signal += m.re * s.re + m.im * s.im; // HOT
    }
    return signal;
}

KERNEL void before(const std::vector<Coil> &coils, Volume<double> &out)
{
    for (int x = 0; x < out.nx; ++x)
        for (int y = 0; y < out.ny; ++y)
            for (int z = 0; z < out.nz; ++z)
                out(x, y, z) = combine(coils, x, y, z); // HOT
}

KERNEL void after(const std::vector<Coil> &coils, Volume<double> &out)
{
    for (int z = 0; z < out.nz; ++z)
        for (int y = 0; y < out.ny; ++y)
            for (int x = 0; x < out.nx; ++x)
                out(x, y, z) = combine(coils, x, y, z);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const int nx = 110, ny = 90, nz = opt.n;
    std::vector<Coil> coils;
    long seed = 0;
    for (int c = 0; c < 4; ++c) {
        coils.push_back({{nx, ny, nz}, {nx, ny, nz}});
        for (Volume<Phasor> *volume : {&coils[c].image, &coils[c].sensitivity})
            for (Phasor &p : volume->flat()) {
                p = {float(sample(seed)), float(sample(3 * seed))};
                ++seed;
            }
    }
    Volume<double> out(nx, ny, nz);
    double start = now();
    (opt.after ? after : before)(coils, out);
    double seconds = now() - start;
    report(checksum(out.flat().data(), out.flat().size()), seconds);
    return 0;
}
