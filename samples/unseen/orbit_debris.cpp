// Lets drag lower the orbits of tracked debris and counts the objects that re-enter each week.
// The loop uses two fields of a large record; move them to an array of their own.
#include "../kernels/harness.h"
#include <array>
#include <string>
#include <vector>

constexpr int WEEKS = 20;
constexpr double REENTRY_KM = 150;

struct Decay {
    double altitude, ballistic;
};

struct TrackedObject {
    std::string designator;
    double epoch = 0, eccentricity = 0, inclination = 0, node = 0, perigee = 0, anomaly = 0;
    double altitude = 0, ballistic = 0;
    std::array<float, 21> covariance{};
    int observations = 0;
};

struct Atmosphere {
    double activity;

    double sink_rate(double altitude) const
    {
        const double depth = 1 - altitude * 1e-3;
        return activity * depth * depth;
    }
};

template <class Object> static inline int decay(std::vector<Object> &catalogue, Atmosphere air)
{
    int lost = 0;
    for (size_t k = 0; k < catalogue.size(); ++k) {
        Object &object = catalogue[k];
        if (object.altitude < REENTRY_KM) // HOT
            continue;
        object.altitude -= object.ballistic * air.sink_rate(object.altitude); // HOT
        lost += object.altitude < REENTRY_KM;
    }
    return lost;
}

KERNEL void before(std::vector<TrackedObject> &catalogue, double *lost)
{
    for (int week = 0; week < WEEKS; ++week)
        lost[week] = decay(catalogue, {1 + sample(week)}); // HOT
}

KERNEL void after(std::vector<Decay> &catalogue, double *lost)
{
    for (int week = 0; week < WEEKS; ++week)
        lost[week] = decay(catalogue, {1 + sample(week)});
}

template <class Object> static void forecast(void (*kernel)(std::vector<Object> &, double *), long count)
{
    std::vector<Object> catalogue(count);
    for (long k = 0; k < count; ++k) {
        catalogue[k].altitude = 160 + 800 * sample(k);
        catalogue[k].ballistic = 0.2 + sample(k / 3);
    }
    double lost[WEEKS], start = now();
    kernel(catalogue, lost);
    double seconds = now() - start;
    report(checksum(lost, WEEKS), seconds);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    if (opt.after)
        forecast(after, opt.n);
    else
        forecast(before, opt.n);
    return 0;
}
