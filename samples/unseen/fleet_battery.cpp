// Drains the batteries of a scooter fleet, tick by tick.
// Two fields of a 192-byte record are used; split the hot fields into their own array.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Battery {
    double charge, draw;
    void drain(double dt)
    {
        charge = std::max(0.0, charge - dt * draw); // HOT
    }
};
struct Scooter { char serial[48]; Battery battery; double route[16]; };
struct Fleet { std::vector<Scooter> scooters; std::vector<Battery> batteries; };

KERNEL void before(Fleet &fleet, double dt)
{
    for (Scooter &s : fleet.scooters)
        s.battery.drain(dt); // HOT
}

KERNEL void after(Fleet &fleet, double dt)
{
    for (Battery &b : fleet.batteries)
        b.drain(dt);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Fleet fleet{std::vector<Scooter>(n), std::vector<Battery>(n)};
    for (long i = 0; i < n; i++)
        fleet.scooters[i].battery = fleet.batteries[i] = {1 + sample(i), sample(i + 5)};
    auto charges = [&] {
        std::vector<double> left(n);
        for (long i = 0; i < n; i++)
            left[i] = (opt.after ? fleet.batteries[i] : fleet.scooters[i].battery).charge;
        return left;
    };
    double start = now();
    for (int step = 0; step < 80; step++)
        (opt.after ? after : before)(fleet, 0.01);
    double seconds = now() - start;
    report(checksum(charges().data(), n), seconds);
    return 0;
}
