// Moves and evaporates the droplets of a fuel spray, and drops those that have vanished.
// Every step grows a new vector of survivors on fresh pages; keep a spare vector and reuse it.
#include "../kernels/harness.h"
#include <vector>

struct Droplet { double position, speed, area, temperature; };
using Cloud = std::vector<Droplet>;

static void evaporate(const Cloud &cloud, double dt, Cloud &survivors)
{
    for (const Droplet &d : cloud) {
        double area = d.area - 1e-4 * dt * d.temperature;
        if (area > 0)
            survivors.push_back({d.position + dt * d.speed, 0.98 * d.speed, area, d.temperature + dt}); // HOT
    }
}

KERNEL void before(Cloud &cloud, int steps, double dt)
{
    for (int step = 0; step < steps; step++) {
        Cloud survivors;
        evaporate(cloud, dt, survivors); // HOT
        cloud.swap(survivors);
    }
}

KERNEL void after(Cloud &cloud, int steps, double dt)
{
    Cloud survivors;
    survivors.reserve(cloud.size());
    for (int step = 0; step < steps; step++) {
        survivors.clear();
        evaporate(cloud, dt, survivors);
        cloud.swap(survivors);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Cloud cloud(opt.n);
    for (long i = 0; i < opt.n; i++)
        cloud[i] = {sample(i), 40 * sample(3 * i), sample(7 * i), 300 + 50 * sample(13 * i)};
    double start = now();
    (opt.after ? after : before)(cloud, 6, 0.05);
    double seconds = now() - start, sum = 0;
    for (size_t i = 0; i < cloud.size(); i++)
        sum += (1 + (i & 15)) * cloud[i].position * cloud[i].area;
    report(sum, seconds);
    return 0;
}
