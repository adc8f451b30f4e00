// Integrates the drug concentration of each simulated patient over time.
// The profiles are stored by time but integrated by patient; interchange the loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

class Profiles {
public:
    Profiles(int times, int patients) : times(times), patients(patients), level_(size_t(times) * patients)
    {
        for (size_t i = 0; i < level_.size(); ++i)
            level_[i] = sample(i);
    }
    double operator()(int t, int p) const { return level_[size_t(t) * patients + p]; }
    const int times, patients;

private:
    std::vector<double> level_;
};

KERNEL void before(const Profiles &c, const double *hour, std::vector<double> &area)
{
    for (int p = 0; p < c.patients; ++p) {
        area[p] = 0.5 * hour[0] * c(0, p);
        for (int t = 1; t < c.times; ++t)
            area[p] += 0.5 * (hour[t] - hour[t - 1]) * (c(t, p) + c(t - 1, p)); // HOT
    }
}

KERNEL void after(const Profiles &c, const double *hour, std::vector<double> &area)
{
    for (int p = 0; p < c.patients; ++p)
        area[p] = 0.5 * hour[0] * c(0, p);
    for (int t = 1; t < c.times; ++t) {
        for (int p = 0; p < c.patients; ++p)
            area[p] += 0.5 * (hour[t] - hour[t - 1]) * (c(t, p) + c(t - 1, p));
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const Profiles trial(2000, n);
    std::vector<double> hour(trial.times), area(n);
    for (int t = 0; t < trial.times; ++t)
        hour[t] = 0.1 + 1e-4 * t * t;
    double start = now();
    if (opt.after)
        after(trial, hour.data(), area);
    else
        before(trial, hour.data(), area);
    double seconds = now() - start;
    report(checksum(area.data(), n), seconds);
    return 0;
}
