// Histogram of a long series of measurements in [0, 1).
// Clean: the data is read once a call, in order. The writes are irregular, but the 256 bins stay in L1. The
// twins are the same.
#include <vector>

#include "harness.h"

KERNEL void before(const std::vector<double> &values, std::vector<double> &bins)
{
    const double scale = bins.size();
    for (const double value : values) // HOT
        bins[int(value * scale)] += 1;
}

KERNEL void after(const std::vector<double> &values, std::vector<double> &bins)
{
    const double scale = bins.size();
    for (const double value : values)
        bins[int(value * scale)] += 1;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    std::vector<double> values(opt.n), bins(256);
    for (long i = 0; i < opt.n; i++)
        values[i] = sample(i);

    const double start = now();
    for (int rep = 0; rep < 5; rep++)
        (opt.after ? after : before)(values, bins);
    const double seconds = now() - start;

    report(checksum(bins.data(), bins.size()), seconds);
    return 0;
}
