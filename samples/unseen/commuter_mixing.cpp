// Turns the trips between districts into the contact rates of an epidemic model, pair by pair and in place.
// Each pair updates an entry and its mirror, so one of them is always strided; tile the triangle.
#include "../kernels/harness.h"
#include <algorithm>
#include <memory>
#include <vector>

struct District {
    double per_resident, crowding;
};

class Region {
    std::unique_ptr<double[]> table;

public:
    std::vector<District> districts;

    explicit Region(long n) : table(new double[n * n]), districts(n)
    {
        for (long i = 0; i < n * n; ++i)
            table[i] = 100 * sample(i);
        for (long i = 0; i < n; ++i)
            districts[i] = {1 / (500 + 4000 * sample(i)), 1 + sample(5 * i)};
    }
    long size() const { return districts.size(); }
    double &trips(long from, long to) { return table[from * size() + to]; } // HOT
    double digest() const { return checksum(table.get(), size() * size()); }

    void mix(long a, long b)
    {
        const double outward = trips(a, b) * districts[b].crowding;
        const double meetings = outward + trips(b, a) * districts[a].crowding; // HOT
        trips(a, b) = meetings * districts[a].per_resident;
        trips(b, a) = meetings * districts[b].per_resident; // HOT
    }
};

KERNEL void before(Region &region)
{
    for (long a = 0; a < region.size(); ++a)
        for (long b = a + 1; b < region.size(); ++b)
            region.mix(a, b); // HOT
}

KERNEL void after(Region &region)
{
    constexpr long tile = 8;
    const long n = region.size();
    for (long a0 = 0; a0 < n; a0 += tile)
        for (long b0 = a0; b0 < n; b0 += tile)
            for (long a = a0; a < std::min(a0 + tile, n); ++a)
                for (long b = std::max(b0, a + 1); b < std::min(b0 + tile, n); ++b)
                    region.mix(a, b);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Region region(opt.n);
    double start = now();
    (opt.after ? after : before)(region);
    double seconds = now() - start;
    report(region.digest(), seconds);
    return 0;
}
