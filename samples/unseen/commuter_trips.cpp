// Finds for each zone of a city the trips that leave it, the trips that arrive and the parking they need.
// One loop sums both a row and a column of the trip table; distribute it, then interchange the column sum.
#include "../kernels/harness.h"
#include <vector>

using Table = std::vector<std::vector<double>>;

struct Zones {
    std::vector<double> car_share, leaving, arriving, parking;

    explicit Zones(size_t n) : car_share(n), leaving(n), arriving(n), parking(n)
    {
        for (size_t z = 0; z < n; ++z)
            car_share[z] = sample(z + 5);
    }
    void size_parking(size_t z) { parking[z] = 1.1 * arriving[z] - 0.4 * car_share[z] * leaving[z]; }
};

KERNEL void before(const Table &trips, Zones &zones)
{
    for (size_t z = 0; z < trips.size(); ++z) {
        double out = 0, in = 0;
        for (double count : trips[z])
            out += count;
        for (size_t home = 0; home < trips.size(); ++home)
            in += trips[home][z] * zones.car_share[home]; // HOT
        zones.leaving[z] = out;
        zones.arriving[z] = in;
        zones.size_parking(z);
    }
}

KERNEL void after(const Table &trips, Zones &zones)
{
    for (size_t z = 0; z < trips.size(); ++z) {
        double out = 0;
        for (double count : trips[z])
            out += count;
        zones.leaving[z] = out;
        zones.arriving[z] = 0;
    }
    for (size_t home = 0; home < trips.size(); ++home) {
        const double share = zones.car_share[home];
        for (size_t z = 0; z < trips.size(); ++z)
            zones.arriving[z] += trips[home][z] * share;
    }
    for (size_t z = 0; z < trips.size(); ++z)
        zones.size_parking(z);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const size_t n = opt.n;
    Table trips(n);
    for (size_t from = 0; from < n; ++from) {
        trips[from].resize(n, 1.0);
        for (size_t to = 0; to < n; ++to)
            trips[from][to] = sample(from * n + to);
    }
    Zones zones(n);
    double start = now();
    (opt.after ? after : before)(trips, zones);
    double seconds = now() - start;
    report(checksum(zones.parking.data(), n), seconds);
    return 0;
}
