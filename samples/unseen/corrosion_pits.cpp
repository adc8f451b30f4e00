// Grows an ensemble of corrosion pits month by month, and records the mean depth of each month.
// Each pit owns its history, yet the month is the outer loop; interchange, to finish one pit at a time.
#include "../kernels/harness.h"
#include <vector>

using Series = std::vector<double>;

class Pit {
public:
    Pit(size_t id, size_t months) : history(months), rate(0.01 * sample(id))
    {
        for (size_t m = 0; m < months; m++)
            history[m] = sample(id * months + m);
    }
    // A month holds its exposure until it is replaced by the depth.
    double advance(size_t month, double chloride)
    {
        depth += rate * chloride * history[month]; // HOT
        return history[month] = depth; // HOT
    }
    void advance_all(const Series &chloride, Series &total)
    {
        double d = depth, r = rate;
        for (size_t month = 0; month < chloride.size(); month++) {
            d += r * chloride[month] * history[month];
            total[month] += history[month] = d;
        }
        depth = d;
    }

private:
    std::vector<float> history;
    double rate, depth = 0;
};

KERNEL void before(std::vector<Pit> &pits, const Series &chloride, Series &mean)
{
    for (size_t month = 0; month < chloride.size(); month++) {
        double total = 0;
        for (Pit &pit : pits)
            total += pit.advance(month, chloride[month]); // HOT
        mean[month] = total / pits.size();
    }
}

KERNEL void after(std::vector<Pit> &pits, const Series &chloride, Series &mean)
{
    Series total(chloride.size());
    for (Pit &pit : pits)
        pit.advance_all(chloride, total);
    for (size_t month = 0; month < total.size(); month++)
        mean[month] = total[month] / pits.size();
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const size_t months = 600;
    std::vector<Pit> pits;
    for (long p = 0; p < opt.n; p++)
        pits.emplace_back(p, months);
    Series chloride(months), mean(months);
    for (size_t m = 0; m < months; m++)
        chloride[m] = 0.1 + sample(m);
    double start = now();
    (opt.after ? after : before)(pits, chloride, mean);
    double seconds = now() - start;
    report(checksum(mean.data(), months), seconds);
    return 0;
}
