// Georeferences the returns of an airborne lidar strip, corrects their intensity and summarises them.
// Four standard algorithms each stream the whole strip from memory; fuse them into one loop.
#include "../kernels/harness.h"
#include <algorithm>
#include <numeric>
#include <vector>

struct Return {
    double x, y, z, time, range, intensity, scan_angle, pulse_width;
};

struct Flight {
    double speed, drift, altitude, extinction, tree_line;

    void place(Return &r) const
    {
        r.x += speed * r.time; // HOT
        r.y += drift * r.time; // HOT
        r.z = altitude - r.z; // HOT
    }
    void normalise(Return &r) const { r.intensity *= 1 + extinction * r.range; } // HOT
    bool in_canopy(const Return &r) const { return r.z > tree_line; } // HOT
};

struct Summary {
    long canopy;
    double energy;
};

static double energy(const Return &r)
{
    return r.intensity * r.pulse_width; // HOT
}

KERNEL Summary before(std::vector<Return> &strip, const Flight flight)
{
    std::for_each(strip.begin(), strip.end(), [&](Return &r) { flight.place(r); }); // HOT
    std::for_each(strip.begin(), strip.end(), [&](Return &r) { flight.normalise(r); }); // HOT
    const auto tall = [&](const Return &r) { return flight.in_canopy(r); }; // HOT
    const auto add = [](double sum, const Return &r) { return sum + energy(r); }; // HOT
    const long canopy = std::count_if(strip.begin(), strip.end(), tall); // HOT
    return {canopy, std::accumulate(strip.begin(), strip.end(), 0.0, add)}; // HOT
}

KERNEL Summary after(std::vector<Return> &strip, const Flight flight)
{
    Summary summary{0, 0};
    for (Return &r : strip) {
        flight.place(r);
        flight.normalise(r);
        summary.canopy += flight.in_canopy(r);
        summary.energy += energy(r);
    }
    return summary;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<Return> strip;
    strip.reserve(opt.n);
    for (long i = 0; i < opt.n; ++i) {
        const double s = sample(i), depth = 860 + 40 * sample(i / 5000);
        strip.push_back({s, 300 * s, depth, 1e-5 * i, depth + 20 * s, sample(3 * i), s - 0.5, 4 + s});
    }
    double start = now();
    const Summary summary = (opt.after ? after : before)(strip, {60, 1.5, 900, 2e-4, 25});
    double seconds = now() - start;
    double sum = summary.canopy + summary.energy;
    for (long i = 0; i < opt.n; i += 7)
        sum += 1e-3 * (1 + (i & 15)) * (strip[i].x + strip[i].y);
    report(sum, seconds);
    return 0;
}
