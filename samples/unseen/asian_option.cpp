// Prices an Asian call with a knock-out barrier from simulated returns, which are stored date by date.
// Each path is followed across all the dates' rows; advance all paths one date at a time.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

class Scenarios {
public:
    Scenarios(size_t dates, size_t paths) : dates_(dates), paths_(paths), growth_(dates * paths) {}
    size_t dates() const { return dates_; }
    size_t paths() const { return paths_; }
    double &growth(size_t date, size_t path) { return growth_[date * paths_ + path]; }
    double growth(size_t date, size_t path) const { return growth_[date * paths_ + path]; }

private:
    size_t dates_, paths_;
    std::vector<double> growth_;
};

struct Contract {
    double spot, strike, barrier, discount;

    double payoff(double average, double peak) const
    {
        return peak < barrier ? discount * std::max(average - strike, 0.0) : 0.0;
    }
};

KERNEL void before(const Scenarios &market, const Contract &deal, std::vector<double> &value)
{
    for (size_t p = 0; p < market.paths(); ++p) {
        double price = deal.spot, total = 0, peak = deal.spot;
        for (size_t d = 0; d < market.dates(); ++d) {
            price *= market.growth(d, p); // HOT
            total += price;
            peak = std::max(peak, price);
        }
        value[p] = deal.payoff(total / market.dates(), peak);
    }
}

KERNEL void after(const Scenarios &market, const Contract &deal, std::vector<double> &value)
{
    std::vector<double> price(market.paths(), deal.spot), total(market.paths()), peak(price);
    for (size_t d = 0; d < market.dates(); ++d) {
        for (size_t p = 0; p < market.paths(); ++p) {
            double moved = price[p] * market.growth(d, p);
            price[p] = moved;
            total[p] += moved;
            peak[p] = std::max(peak[p], moved);
        }
    }
    for (size_t p = 0; p < market.paths(); ++p)
        value[p] = deal.payoff(total[p] / market.dates(), peak[p]);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    // Ten years of trading days.
    Scenarios market(2520, opt.n);
    for (size_t d = 0; d < market.dates(); ++d)
        for (size_t p = 0; p < market.paths(); ++p)
            market.growth(d, p) = 0.9901 + 0.02 * sample(d * (d + p) + p);
    std::vector<double> value(market.paths());
    double start = now();
    (opt.after ? after : before)(market, Contract{100, 95, 160, 0.74}, value);
    double seconds = now() - start;
    report(checksum(value.data(), value.size()), seconds);
    return 0;
}
