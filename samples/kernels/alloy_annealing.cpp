// Anneals a binary alloy with long-range couplings, keeping the local field of every site up to date.
// The flips depend on each other and each reads one column; store the couplings transposed.
#include "harness.h"
#include <cmath>
#include <random>
#include <vector>

using Couplings = std::vector<std::vector<float>>;

struct Alloy {
    std::vector<int> species;
    std::vector<double> field;
    std::minstd_rand random{7};

    // Proposes to change the atom on a site, and returns the change of its sign, or 0.
    int attempt(size_t site, double temperature)
    {
        const double cost = 2 * species[site] * field[site];
        if (cost > 0 && std::exp(-cost / temperature) * random.max() < random())
            return 0;
        species[site] = -species[site];
        return 2 * species[site];
    }
};

constexpr int MOVES = 2500;

static double temperature(int move)
{
    return 40.0 / (1 + 0.001 * move);
}

KERNEL void before(const Couplings &felt_by, Alloy &alloy)
{
    const size_t sites = alloy.field.size();
    for (int move = 0; move < MOVES; ++move) {
        const size_t site = alloy.random() % sites;
        if (const int change = alloy.attempt(site, temperature(move)))
            for (size_t other = 0; other < sites; ++other)
                alloy.field[other] += change * felt_by[other][site]; // HOT
    }
}

KERNEL void after(const Couplings &caused_by, Alloy &alloy)
{
    const size_t sites = alloy.field.size();
    for (int move = 0; move < MOVES; ++move) {
        const size_t site = alloy.random() % sites;
        if (const int change = alloy.attempt(site, temperature(move)))
            for (size_t other = 0; other < sites; ++other)
                alloy.field[other] += change * caused_by[site][other];
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    // The fitted couplings are not symmetric.
    auto coupling = [n](long to, long from) { return to == from ? 0 : sample(to * n + from) - 0.5; };
    Couplings table(n, std::vector<float>(n));
    for (long r = 0; r < n; ++r)
        for (long c = 0; c < n; ++c)
            table[r][c] = opt.after ? coupling(c, r) : coupling(r, c);
    Alloy alloy;
    for (long i = 0; i < n; ++i) {
        alloy.species.push_back(sample(i) < 0.5 ? -1 : 1);
        alloy.field.push_back(sample(3 * i) - 0.5);
    }
    double start = now();
    (opt.after ? after : before)(table, alloy);
    double seconds = now() - start;
    report(checksum(alloy.field.data(), n), seconds);
    return 0;
}
