// Integrates the lift, drag, pitching moment and heat load over the surface panels of a wing.
// Each total comes from its own pass over the panels; fuse the four passes.
#include "../kernels/harness.h"
#include <array>
#include <numeric>
#include <vector>

struct Panel {
    std::array<double, 3> centre, area; // the area vector points outwards
    double pressure, friction, heat_flux, wetted;
};

using Surface = std::vector<Panel>;
using Loads = std::array<double, 4>;

static double lift(const Panel &p)
{
    return -p.pressure * p.area[2]; // HOT
}

static double drag(const Panel &p)
{
    return p.friction * p.wetted - p.pressure * p.area[0]; // HOT
}

static double pitch(const Panel &p)
{
    return p.pressure * (p.centre[0] * p.area[2] - p.centre[2] * p.area[0]); // HOT
}

static double heat(const Panel &p)
{
    return p.heat_flux * p.wetted; // HOT
}

template <double (*Load)(const Panel &)> double integrate(const Surface &wing)
{
    const auto add = [](double sum, const Panel &p) { return sum + Load(p); }; // HOT
    return std::accumulate(wing.begin(), wing.end(), 0.0, add); // HOT
}

KERNEL Loads before(const Surface &wing)
{
    Loads loads;
    loads[0] = integrate<lift>(wing); // HOT
    loads[1] = integrate<drag>(wing); // HOT
    loads[2] = integrate<pitch>(wing); // HOT
    loads[3] = integrate<heat>(wing); // HOT
    return loads;
}

KERNEL Loads after(const Surface &wing)
{
    const auto add = [](const Loads &sum, const Panel &p) {
        return Loads{sum[0] + lift(p), sum[1] + drag(p), sum[2] + pitch(p), sum[3] + heat(p)};
    };
    return std::accumulate(wing.begin(), wing.end(), Loads{}, add);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Surface wing;
    wing.reserve(opt.n);
    for (long i = 0; i < opt.n; ++i) {
        const double a = sample(i), b = sample(3 * i + 1), c = sample(7 * i + 2);
        wing.push_back({{a, b, 0.1 * c}, {0.1 * b, 0, c}, a - 0.7, 0.01 * b, c, 0.1 * b + c});
    }
    double start = now();
    const Loads loads = (opt.after ? after : before)(wing);
    double seconds = now() - start;
    report(checksum(loads.data(), loads.size()), seconds);
    return 0;
}
