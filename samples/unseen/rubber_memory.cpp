// Computes the stress in an ageing rubber mount from its whole history of strain.
// The triangle of moduli is stored by loading time but read by present time; interchange the loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

using Table = std::vector<std::vector<double>>;

struct Material {
    Table modulus;
    double permanent;
};

static Material cure(size_t steps)
{
    Material m{Table(steps, std::vector<double>(steps)), 0.4};
    for (size_t then = 0; then < steps; ++then)
        for (size_t t = then; t < steps; ++t)
            m.modulus[then][t] = (1 + sample(then)) / (1 + 0.01 * (t - then));
    return m;
}

KERNEL void before(const Material &m, const double *strain, std::vector<double> &stress)
{
    for (size_t t = 1; t < stress.size(); ++t) {
        stress[t] = m.permanent * strain[t];
        for (size_t s = 1; s <= t; ++s)
            stress[t] += m.modulus[s][t] * (strain[s] - strain[s - 1]); // HOT
    }
}

KERNEL void after(const Material &m, const double *strain, std::vector<double> &stress)
{
    for (size_t t = 1; t < stress.size(); ++t)
        stress[t] = m.permanent * strain[t];
    for (size_t s = 1; s < stress.size(); ++s) {
        const double step = strain[s] - strain[s - 1];
        for (size_t t = s; t < stress.size(); ++t)
            stress[t] += m.modulus[s][t] * step;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const Material mount = cure(n);
    const double *strain = new_samples(n);
    std::vector<double> stress(n);
    double start = now();
    if (opt.after)
        after(mount, strain, stress);
    else
        before(mount, strain, stress);
    double seconds = now() - start;
    report(checksum(stress.data(), n), seconds);
    return 0;
}
