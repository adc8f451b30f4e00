// Turns a city's daily table of trips from home into the car traffic between its zones in the peak hour.
// Return trips read the table by columns while outward trips read it by rows; tile both loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <memory>

class ZoneTable {
public:
    explicit ZoneTable(int zones) : zones_(zones), trips_(new double[size_t(zones) * zones]()) {}
    int zones() const { return zones_; }
    double &operator()(int from, int to) { return trips_[size_t(from) * zones_ + to]; }
    double operator()(int from, int to) const { return trips_[size_t(from) * zones_ + to]; }
    const double *data() const { return trips_.get(); }

private:
    int zones_;
    std::unique_ptr<double[]> trips_;
};

struct Period {
    double outward, homeward, cars_per_person;

    double cars(double there, double back) const { return (outward * there + homeward * back) * cars_per_person; }
};

KERNEL void before(const ZoneTable &daily, Period peak, ZoneTable &traffic)
{
    const int zones = daily.zones();
    for (int o = 0; o < zones; ++o) {
        for (int d = 0; d < zones; ++d)
            traffic(o, d) = peak.cars(daily(o, d), daily(d, o)); // HOT
        // Trips within a zone never reach the road network.
        traffic(o, o) = 0;
    }
}

KERNEL void after(const ZoneTable &daily, Period peak, ZoneTable &traffic)
{
    constexpr int TILE = 128;
    const int zones = daily.zones();
    for (int o0 = 0; o0 < zones; o0 += TILE) {
        const int o1 = std::min(o0 + TILE, zones);
        for (int d0 = 0; d0 < zones; d0 += TILE) {
            const int d1 = std::min(d0 + TILE, zones);
            for (int o = o0; o < o1; ++o)
                for (int d = d0; d < d1; ++d)
                    traffic(o, d) = peak.cars(daily(o, d), daily(d, o));
        }
        for (int o = o0; o < o1; ++o)
            traffic(o, o) = 0;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    ZoneTable daily(opt.n), traffic(opt.n);
    for (int home = 0; home < opt.n; ++home)
        for (int work = 0; work < opt.n; ++work)
            daily(home, work) = 40 * sample(home * opt.n + work) / (1 + std::abs(home - work));
    double start = now();
    (opt.after ? after : before)(daily, Period{0.31, 0.04, 0.8}, traffic);
    double seconds = now() - start;
    report(checksum(traffic.data(), opt.n * opt.n), seconds);
    return 0;
}
