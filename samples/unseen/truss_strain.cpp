// Accumulates the strain energy in the bars of a lattice truss.
// The joints are numbered at random; renumber them in the order that the bars reach them.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Joint { double u[3], stiffness; };
struct Bar { int from, to; };

static inline double energy(const Joint &a, const Joint &b)
{
    double dx = a.u[0] - b.u[0], dy = a.u[1] - b.u[1], dz = a.u[2] - b.u[2]; // HOT
    return a.stiffness * (dx * dx + dy * dy + dz * dz); // HOT
}

KERNEL void before(const std::vector<Joint> &joints, const std::vector<Bar> &bars, double *work)
{
    for (const Bar &bar : bars)
        *work++ += energy(joints[bar.from], joints[bar.to]); // HOT
}

KERNEL void after(const std::vector<Joint> &joints, const std::vector<Bar> &bars, double *work)
{
    for (const Bar &bar : bars)
        *work++ += energy(joints[bar.from], joints[bar.to]);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    std::vector<int> id(n);
    for (long i = 0; i < n; i++) id[i] = i;
    if (!opt.after)
        for (long i = n - 1; i > 0; i--) std::swap(id[i], id[rand() % (i + 1)]);
    std::vector<Joint> joints(n);
    std::vector<Bar> bars(n / 2);
    for (long i = 0; i < n; i++) joints[id[i]] = {{sample(i), sample(2 * i), sample(3 * i)}, 2};
    for (long i = 0; i < n / 2; i++) bars[i] = {id[2 * i], id[(2 * i + 5) % n]};
    double *work = new_samples(n / 2);
    double start = now();
    for (int step = 0; step < 9; step++)
        (opt.after ? after : before)(joints, bars, work);
    double seconds = now() - start;
    report(checksum(work, n / 2), seconds);
    return 0;
}
