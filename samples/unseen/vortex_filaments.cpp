// Grows vortex filaments as linked chains of markers, then measures each chain under a series of strains.
// The filaments grow in turn, so the heap interleaves their markers; allocate each chain from its own pool.
#include "../kernels/harness.h"
#include <memory>
#include <vector>

constexpr long filaments = 1500, strains = 24;

struct Marker {
    double x, y, z;
    Marker *next;
};

template <class Source> static std::vector<Marker *> shed(long markers, Source source)
{
    std::vector<Marker *> heads(filaments);
    for (long step = 0; step < markers; ++step)
        for (long f = 0; f < filaments; ++f) {
            Marker *m = source(f, step);
            *m = {0.1 * step, f + sample(f + step), sample(f * step), heads[f]};
            heads[f] = m;
        }
    return heads;
}

static double stretching(const Marker *m, double shear)
{
    double sum = 0;
    for (; m->next; m = m->next) { // HOT
        const double dx = m->next->x - m->x, dy = m->next->y - m->y, dz = m->next->z - m->z; // HOT
        sum += (dx + shear * dy) * (dx + shear * dy) + dy * dy + dz * dz;
    }
    return sum;
}

static void load(const std::vector<Marker *> &heads, std::vector<double> &energy)
{
    double shear = 0.1;
    for (long s = 0; s < strains; ++s) {
        double total = 0;
        for (long f = 0; f < filaments; ++f) {
            energy[f] = stretching(heads[f], shear); // HOT
            total += energy[f];
        }
        shear += 1e4 / total;
    }
}

KERNEL void before(long markers, std::vector<double> &energy)
{
    const std::vector<Marker *> heads = shed(markers, [](long, long) { return new Marker; });
    load(heads, energy); // HOT
    for (Marker *m : heads)
        while (m) {
            Marker *next = m->next; // HOT
            delete m; // HOT
            m = next;
        }
}

KERNEL void after(long markers, std::vector<double> &energy)
{
    std::vector<std::unique_ptr<Marker[]>> pools;
    for (long f = 0; f < filaments; ++f)
        pools.emplace_back(new Marker[markers]);
    load(shed(markers, [&](long f, long step) { return &pools[f][step]; }), energy);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<double> energy(filaments);
    double start = now();
    (opt.after ? after : before)(opt.n, energy);
    double seconds = now() - start;
    report(checksum(energy.data(), filaments), seconds);
    return 0;
}
