// Rebuilds a helicopter rotor's deflection from its modes, and counts the nodes that pass their clearance.
// Work on each node surrounds a walk across the modes; distribute it, so that the modes go outside.
#include "../kernels/harness.h"
#include <array>
#include <vector>

using Vec3 = std::array<double, 3>;

struct Mode {
    double amplitude;
    std::vector<Vec3> shape;

    void displace(Vec3 &position, size_t node) const
    {
        for (int axis = 0; axis < 3; ++axis)
            position[axis] += amplitude * shape[node][axis]; // HOT
    }
};

struct Rotor {
    std::vector<Vec3> rest, deflected;
    std::vector<Mode> modes;

    bool strikes(size_t node) const { return deflected[node][2] < -0.25 * rest[node][0]; }
};

KERNEL long before(Rotor &rotor)
{
    long strikes = 0;
    for (size_t node = 0; node < rotor.rest.size(); ++node) {
        rotor.deflected[node] = rotor.rest[node];
        for (const Mode &mode : rotor.modes)
            mode.displace(rotor.deflected[node], node); // HOT
        strikes += rotor.strikes(node);
    }
    return strikes;
}

KERNEL long after(Rotor &rotor)
{
    long strikes = 0;
    for (size_t node = 0; node < rotor.rest.size(); ++node)
        rotor.deflected[node] = rotor.rest[node];
    for (const Mode &mode : rotor.modes)
        for (size_t node = 0; node < rotor.rest.size(); ++node)
            mode.displace(rotor.deflected[node], node);
    for (size_t node = 0; node < rotor.rest.size(); ++node)
        strikes += rotor.strikes(node);
    return strikes;
}

static std::vector<Vec3> new_shape(long nodes, long seed)
{
    std::vector<Vec3> shape;
    shape.reserve(nodes);
    for (long i = seed * nodes; i < (seed + 1) * nodes; ++i)
        shape.push_back({sample(i), sample(3 * i + 1) - 0.5, sample(7 * i + 2) - 0.5});
    return shape;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Rotor rotor{new_shape(opt.n, 0), std::vector<Vec3>(opt.n), {}};
    for (long m = 1; m <= 1200; ++m)
        rotor.modes.push_back({sample(m) / m, new_shape(opt.n, m)});
    double start = now();
    const long strikes = (opt.after ? after : before)(rotor);
    double seconds = now() - start;
    double sum = strikes;
    for (long node = 0; node < opt.n; ++node)
        sum += (1 + (node & 15)) * checksum(rotor.deflected[node].data(), 3);
    report(sum, seconds);
    return 0;
}
