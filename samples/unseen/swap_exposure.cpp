// Computes a bank's expected exposure to a counterparty at each future date, from simulated portfolio values.
// Each scenario is stored as one path, but the averages go date by date; interchange the loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <cmath>
#include <vector>

constexpr int dates = 520, margin_lag = 2;

struct Scenario {
    double weight;
    std::vector<double> value;
};

struct Agreement {
    double threshold;

    // Collateral follows the value with a lag.
    double exposure(const Scenario &s, int date) const
    {
        const double collateral = std::max(s.value[date - margin_lag] - threshold, 0.0); // HOT
        return std::fabs(s.value[date] - collateral); // HOT
    }
};

static double discount(int week)
{
    return std::exp(-0.03 * week / 52);
}

KERNEL std::vector<double> before(const std::vector<Scenario> &scenarios, Agreement terms)
{
    std::vector<double> profile(dates);
    for (int t = margin_lag; t < dates; ++t) {
        for (size_t s = 0; s < scenarios.size(); ++s)
            profile[t] += scenarios[s].weight * terms.exposure(scenarios[s], t); // HOT
        profile[t] *= discount(t);
    }
    return profile;
}

KERNEL std::vector<double> after(const std::vector<Scenario> &scenarios, Agreement terms)
{
    std::vector<double> profile(dates);
    for (size_t s = 0; s < scenarios.size(); ++s)
        for (int t = margin_lag; t < dates; ++t)
            profile[t] += scenarios[s].weight * terms.exposure(scenarios[s], t);
    for (int t = margin_lag; t < dates; ++t)
        profile[t] *= discount(t);
    return profile;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<Scenario> scenarios(opt.n);
    long draw = 0;
    for (Scenario &s : scenarios) {
        s.weight = 1.0 / opt.n;
        s.value.resize(dates);
        double value = 5;
        for (double &v : s.value)
            v = value += sample(draw++) - 0.5;
    }
    double start = now();
    const auto profile = (opt.after ? after : before)(scenarios, Agreement{1.5});
    double seconds = now() - start;
    report(checksum(profile.data(), dates), seconds);
    return 0;
}
