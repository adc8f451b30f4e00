// Adds up the demand on each phase of a power distribution grid for each hour of a day.
// Only 12 bytes of a 200-byte meter record are used; split those off into a compact record.
#include "../kernels/harness.h"
#include <array>
#include <string>
#include <vector>

struct Meter {
    std::string serial, address;
    float rated_kw;
    std::array<float, 24> billed_kwh;
    float solar_kw;
    double latitude, longitude, tariff;
    int feeder, profile;
};
struct Load { float rated_kw, solar_kw; int profile; };
struct Hour { std::array<float, 8> usage; float sun; };

template <class Record> static float net_kw(const Record &r, const Hour &hour)
{
    return r.rated_kw * hour.usage[r.profile] - r.solar_kw * hour.sun; // HOT
}

// The meters are wired to the three phases in turn.
template <class Record> static void tally(const std::vector<Record> &records, const Hour &hour, double *phase)
{
    double a = 0, b = 0, c = 0;
    for (auto r = records.begin(); records.end() - r >= 3; r += 3) {
        a += net_kw(r[0], hour); // HOT
        b += net_kw(r[1], hour); // HOT
        c += net_kw(r[2], hour); // HOT
    }
    phase[0] = a;
    phase[1] = b;
    phase[2] = c;
}

KERNEL void before(const std::vector<Meter> &meters, const std::vector<Hour> &day, double *demand)
{
    for (size_t h = 0; h < day.size(); h++)
        tally(meters, day[h], demand + 3 * h); // HOT
}

KERNEL void after(const std::vector<Meter> &meters, const std::vector<Hour> &day, double *demand)
{
    std::vector<Load> loads;
    loads.reserve(meters.size());
    for (const Meter &m : meters)
        loads.push_back({m.rated_kw, m.solar_kw, m.profile});
    for (size_t h = 0; h < day.size(); h++)
        tally(loads, day[h], demand + 3 * h);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<Meter> meters(opt.n);
    for (long i = 0; i < opt.n; i++) {
        meters[i].rated_kw = 2 + 8 * sample(i);
        meters[i].solar_kw = 3 * sample(5 * i);
        meters[i].profile = 8 * sample(11 * i);
    }
    std::vector<Hour> day(24);
    for (size_t h = 0; h < day.size(); h++) {
        day[h].sun = sample(h);
        for (size_t p = 0; p < 8; p++)
            day[h].usage[p] = sample(8 * h + p);
    }
    std::vector<double> demand(3 * day.size());
    double start = now();
    (opt.after ? after : before)(meters, day, demand.data());
    double seconds = now() - start;
    report(checksum(demand.data(), demand.size()), seconds);
    return 0;
}
