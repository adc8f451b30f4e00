// Adds up the field that coils and iron shims make at each probe of a magnet, from two response tables.
// One loop reads a row-major and a column-major table; distribute it, so that the second half can turn.
#include "../kernels/harness.h"
#include <vector>

enum class Order { row_major, column_major };

template <Order order> class Response {
    std::vector<double> entries;
    long probes, sources;

public:
    Response(long probes, long sources, long seed) : probes(probes), sources(sources)
    {
        entries.reserve(probes * sources);
        for (long i = 0; i < probes * sources; ++i)
            entries.push_back(sample(seed + i) - 0.5);
    }
    double operator()(long probe, long source) const
    {
        if constexpr (order == Order::row_major)
            return entries[probe * sources + source];
        else
            return entries[source * probes + probe]; // HOT
    }
};

struct Magnet {
    long probes, slots;
    Response<Order::row_major> coil;
    Response<Order::column_major> iron; // As the finite-element solver writes it.
    const double *current, *thickness;
};

KERNEL void before(const Magnet &m, double *__restrict active, double *__restrict passive)
{
    for (long p = 0; p < m.probes; ++p)
        for (long s = 0; s < m.slots; ++s) {
            active[p] += m.coil(p, s) * m.current[s];
            passive[p] += m.iron(p, s) * m.thickness[s]; // HOT
        }
}

KERNEL void after(const Magnet &m, double *__restrict active, double *__restrict passive)
{
    for (long p = 0; p < m.probes; ++p)
        for (long s = 0; s < m.slots; ++s)
            active[p] += m.coil(p, s) * m.current[s];
    for (long s = 0; s < m.slots; ++s)
        for (long p = 0; p < m.probes; ++p)
            passive[p] += m.iron(p, s) * m.thickness[s];
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long probes = 900, slots = opt.n;
    const double *settings = new_samples(2 * slots);
    const Magnet magnet{probes, slots, {probes, slots, 0}, {probes, slots, 11}, settings, settings + slots};
    std::vector<double> active(probes), passive(probes);
    double start = now();
    (opt.after ? after : before)(magnet, active.data(), passive.data());
    double seconds = now() - start;
    report(checksum(active.data(), probes) + checksum(passive.data(), probes), seconds);
    return 0;
}
