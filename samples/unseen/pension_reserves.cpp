// Works out the reserve of each pension, month by month, backwards from the end of the projection.
// A member's months are in different rows of the tables; interchange the loops.
#include "../kernels/harness.h"
#include <vector>

using Table = std::vector<std::vector<double>>;

class Scheme {
public:
    static constexpr int MONTHS = 600;

    explicit Scheme(size_t members)
        : benefit(members), discount(MONTHS), survival(MONTHS), reserve(MONTHS + 1, std::vector<double>(members))
    {
        for (size_t p = 0; p < members; ++p)
            benefit[p] = 400 + 2000 * sample(p);
        for (int t = 0; t < MONTHS; ++t) {
            discount[t] = 1 / (1.002 + 1e-6 * t);
            survival[t].resize(members);
            for (size_t p = 0; p < members; ++p)
                survival[t][p] = 1 - 2e-5 * (t + 1) * (1 + sample(p));
        }
    }

    size_t members() const { return benefit.size(); }
    double death_grant(size_t p) const { return 6 * benefit[p]; }

    // Thiele's recursion, for a benefit paid at the start of the month.
    void roll_back(int t, size_t p)
    {
        const double alive = survival[t][p]; // HOT
        reserve[t][p] = benefit[p] + discount[t] * (alive * reserve[t + 1][p] + (1 - alive) * death_grant(p)); // HOT
    }

    std::vector<double> benefit, discount;
    Table survival, reserve;
};

KERNEL double before(Scheme &scheme)
{
    double liability = 0;
    for (size_t p = 0; p < scheme.members(); ++p) {
        scheme.reserve[Scheme::MONTHS][p] = scheme.death_grant(p);
        for (int t = Scheme::MONTHS - 1; t >= 0; --t)
            scheme.roll_back(t, p); // HOT
        liability += scheme.reserve[0][p];
    }
    return liability;
}

KERNEL double after(Scheme &scheme)
{
    double liability = 0;
    for (size_t p = 0; p < scheme.members(); ++p)
        scheme.reserve[Scheme::MONTHS][p] = scheme.death_grant(p);
    for (int t = Scheme::MONTHS - 1; t >= 0; --t)
        for (size_t p = 0; p < scheme.members(); ++p)
            scheme.roll_back(t, p);
    for (size_t p = 0; p < scheme.members(); ++p)
        liability += scheme.reserve[0][p];
    return liability;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Scheme scheme(opt.n);
    double start = now();
    const double liability = (opt.after ? after : before)(scheme);
    double seconds = now() - start;
    report(liability + 1e-6 * checksum(scheme.reserve[120].data(), opt.n), seconds);
    return 0;
}
