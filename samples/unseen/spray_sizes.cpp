// Evaporates the droplets of a fuel spray, which shrink from each size class into the next in every cell.
// The planes of the classes are a power of two apart and evict each other; pad each plane.
#include "../kernels/harness.h"
#include <utility>
#include <vector>

constexpr size_t classes = 32, cells = 64 * 64, padding = 8;

template <size_t pitch> class Spray {
    std::vector<double> number;

public:
    Spray() : number(classes * pitch)
    {
        for (size_t k = 0; k < classes; ++k)
            for (size_t c = 0; c < cells; ++c)
                at(k, c) = sample(k * cells + c);
    }
    double &at(size_t size_class, size_t cell) { return number[size_class * pitch + cell]; }
};

using Tight = Spray<cells>;
using Padded = Spray<cells + padding>;

template <typename Field>
static inline void evaporate(Field &old, Field &next, const double *heat, const double *rate)
{
    for (size_t c = 0; c < cells; ++c) {
        double from_above = 0;
        for (size_t k = classes; k-- > 0;) {
            const double present = old.at(k, c); // HOT
            const double leaving = present * rate[k] * heat[c];
            next.at(k, c) = present - leaving + from_above; // HOT
            from_above = leaving;
        }
    }
}

KERNEL void before(Tight &spray, Tight &spare, long steps, const double *heat, const double *rate)
{
    for (long s = 0; s < steps; ++s) {
        evaporate(spray, spare, heat, rate);
        std::swap(spray, spare);
    }
}

KERNEL void after(Padded &spray, Padded &spare, long steps, const double *heat, const double *rate)
{
    for (long s = 0; s < steps; ++s) {
        evaporate(spray, spare, heat, rate);
        std::swap(spray, spare);
    }
}

template <typename Field>
static void run(void (*kernel)(Field &, Field &, long, const double *, const double *), long steps)
{
    Field spray, spare;
    const double *heat = new_samples(cells);
    std::vector<double> rate(classes);
    for (size_t k = 0; k < classes; ++k)
        rate[k] = 0.1 / (1 + k);
    double start = now();
    kernel(spray, spare, steps, heat, rate.data());
    double seconds = now() - start;
    double sum = 0;
    for (size_t k = 0; k < classes; ++k)
        sum += (1 + k) * checksum(&spray.at(k, 0), cells);
    report(sum, seconds);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    if (opt.after)
        run(after, opt.n);
    else
        run(before, opt.n);
    return 0;
}
