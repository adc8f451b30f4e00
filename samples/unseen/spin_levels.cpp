// Approaches the energy levels of eight coupled nuclear spins by Jacobi rotations of their Hamiltonian.
// Its rows are 2^8 doubles long, so the two columns of a rotation fall in a few cache sets; pad the rows.
#include "../kernels/harness.h"
#include <array>
#include <cmath>
#include <memory>
#include <vector>

constexpr int states = 1 << 8;

struct Rotation {
    double c, s;

    void apply(double &x, double &y) const
    {
        const double u = x, v = y; // HOT
        x = c * u - s * v; // HOT
        y = s * u + c * v; // HOT
    }
};

template <int pitch> class Hamiltonian {
    std::array<std::array<double, pitch>, states> h;

    Rotation annihilating(int p, int q) const
    {
        const double gap = h[q][q] - h[p][p], twice = 2 * h[p][q];
        const double t = twice / (gap + std::copysign(std::sqrt(gap * gap + twice * twice), gap));
        const double c = 1 / std::sqrt(1 + t * t);
        return {c, t * c};
    }

public:
    Hamiltonian()
    {
        for (int i = 0; i < states; ++i)
            for (int j = 0; j < states; ++j)
                h[i][j] = i == j ? i : 0.1 * sample((i + 1) * (j + 1));
    }
    void rotate(int p, int q)
    {
        const Rotation r = annihilating(p, q);
        for (int k = 0; k < states; ++k)
            r.apply(h[p][k], h[q][k]);
        for (auto &row : h)
            r.apply(row[p], row[q]); // HOT
    }
    double level(int i) const { return h[i][i]; }
};

template <int pitch> static void diagonalise(long rotations, std::vector<double> &levels)
{
    const auto hamiltonian = std::make_unique<Hamiltonian<pitch>>();
    for (int p = 0, q = 1; rotations > 0; --rotations) {
        hamiltonian->rotate(p, q); // HOT
        if (++q == states) {
            p = (p + 1) % (states - 1);
            q = p + 1;
        }
    }
    for (int i = 0; i < states; ++i)
        levels[i] = hamiltonian->level(i);
}

KERNEL void before(long rotations, std::vector<double> &levels)
{
    diagonalise<states>(rotations, levels); // HOT
}

KERNEL void after(long rotations, std::vector<double> &levels)
{
    diagonalise<states + 8>(rotations, levels);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<double> levels(states);
    double start = now();
    (opt.after ? after : before)(opt.n, levels);
    double seconds = now() - start;
    report(checksum(levels.data(), states), seconds);
    return 0;
}
