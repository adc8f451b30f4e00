// Adds up the aircraft noise that each monitor around an airport receives from a year of track points.
// Each monitor streams all the points from memory again; tile the points so that the monitors share them.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct TrackPoint {
    float east, north, height, power;
    double time, speed, heading, climb;
    char flight[16], aircraft[16];
};

struct Monitor {
    float east, north;
    double exposure = 0;

    void hear(const TrackPoint *first, const TrackPoint *last)
    {
        double sum = exposure;
        for (const TrackPoint *p = first; p != last; ++p) {
            const float dx = p->east - east, dy = p->north - north; // HOT
            sum += p->power / (dx * dx + dy * dy + p->height * p->height); // HOT
        }
        exposure = sum;
    }
};

KERNEL void before(std::vector<Monitor> &monitors, const std::vector<TrackPoint> &points)
{
    for (Monitor &monitor : monitors)
        monitor.hear(points.data(), points.data() + points.size()); // HOT
}

KERNEL void after(std::vector<Monitor> &monitors, const std::vector<TrackPoint> &points)
{
    constexpr size_t tile = 256;
    for (size_t first = 0; first < points.size(); first += tile)
        for (Monitor &monitor : monitors)
            monitor.hear(points.data() + first, points.data() + std::min(first + tile, points.size()));
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<TrackPoint> points(opt.n);
    for (long i = 0; i < opt.n; ++i) {
        points[i].east = sample(i);
        points[i].north = sample(3 * i + 1);
        points[i].height = 0.1 + sample(5 * i + 2);
        points[i].power = sample(7 * i + 3);
    }
    std::vector<Monitor> monitors;
    for (int m = 0; m < 9; ++m)
        monitors.push_back({0.5f * (m % 3), 0.5f * (m / 3)});
    double start = now();
    (opt.after ? after : before)(monitors, points);
    double seconds = now() - start;
    std::vector<double> exposure;
    for (const Monitor &monitor : monitors)
        exposure.push_back(monitor.exposure);
    report(checksum(exposure.data(), exposure.size()), seconds);
    return 0;
}
