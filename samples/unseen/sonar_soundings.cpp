// Finds the extent and the mean depth of an echo sounder survey.
// Every statistic reads all the soundings again; fuse the loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Sounding {
    double east, north, depth, tide;
    double charted() const { return depth - tide; }
};

struct Range {
    double low = 1e30, high = -1e30;
    void cover(double x)
    {
        low = std::min(low, x);
        high = std::max(high, x);
    }
    double width() const { return high - low; }
};

KERNEL void before(const std::vector<Sounding> &pings, double *summary)
{
    Range east, north, depth;
    double total = 0;
    for (size_t i = 0; i < pings.size(); ++i)
        east.cover(pings[i].east); // HOT
    for (size_t i = 0; i < pings.size(); ++i)
        north.cover(pings[i].north); // HOT
    for (size_t i = 0; i < pings.size(); ++i)
        depth.cover(pings[i].charted()); // HOT
    for (size_t i = 0; i < pings.size(); ++i)
        total += pings[i].charted(); // HOT
    summary[0] = east.width() * north.width();
    summary[1] = depth.low;
    summary[2] = total / pings.size();
}

KERNEL void after(const std::vector<Sounding> &pings, double *summary)
{
    Range east, north, depth;
    double total = 0;
    for (size_t i = 0; i < pings.size(); ++i) {
        east.cover(pings[i].east);
        north.cover(pings[i].north);
        depth.cover(pings[i].charted());
        total += pings[i].charted();
    }
    summary[0] = east.width() * north.width();
    summary[1] = depth.low;
    summary[2] = total / pings.size();
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    std::vector<Sounding> pings(n);
    for (long i = 0; i < n; ++i)
        pings[i] = {sample(i), sample(3 * i), 20 + sample(7 * i), sample(i / 999)};
    double summary[3];
    double start = now();
    if (opt.after)
        after(pings, summary);
    else
        before(pings, summary);
    double seconds = now() - start;
    report(checksum(summary, 3), seconds);
    return 0;
}
