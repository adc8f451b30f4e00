// Fits the potency of compounds to their descriptors with the lasso, by coordinate descent.
// Each coordinate reads a column of a table that is stored by compound; store the table by descriptor.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

enum class Order { by_compound, by_descriptor };

template <Order order> struct Table {
    size_t compounds, descriptors;
    const double *values;

    double operator()(size_t c, size_t d) const
    {
        return values[order == Order::by_compound ? c * descriptors + d : d * compounds + c]; // HOT
    }
};

constexpr size_t descriptors = 300;
constexpr int sweeps = 2;

struct Lasso {
    std::vector<double> weight, residual;
    double penalty;

    template <class Design> void relax(const Design &x, size_t d)
    {
        double slope = 0, curvature = 0;
        for (size_t c = 0; c < x.compounds; ++c) {
            const double value = x(c, d); // HOT
            slope += value * residual[c];
            curvature += value * value;
        }
        const double pull = slope + curvature * weight[d];
        const double change = (pull - std::clamp(pull, -penalty, penalty)) / curvature - weight[d];
        if (change == 0)
            return;
        weight[d] += change;
        for (size_t c = 0; c < x.compounds; ++c)
            residual[c] -= change * x(c, d); // HOT
    }

    template <class Design> void fit(const Design &x)
    {
        for (int sweep = 0; sweep < sweeps; ++sweep)
            for (size_t d = 0; d < x.descriptors; ++d)
                relax(x, d); // HOT
    }
};

KERNEL void before(Lasso &model, const double *values)
{
    model.fit(Table<Order::by_compound>{model.residual.size(), model.weight.size(), values}); // HOT
}

KERNEL void after(Lasso &model, const double *values)
{
    model.fit(Table<Order::by_descriptor>{model.residual.size(), model.weight.size(), values});
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const size_t n = opt.n;
    double *values = static_cast<double *>(allocate(n * descriptors, sizeof *values));
    for (size_t i = 0; i < n * descriptors; ++i) {
        const size_t entry = opt.after ? i % n * descriptors + i / n : i;
        values[i] = sample(entry * (entry >> 5)) - 0.5;
    }
    Lasso model{std::vector<double>(descriptors), std::vector<double>(n), 4};
    for (size_t c = 0; c < n; ++c)
        model.residual[c] = sample(c) - 0.5;
    double start = now();
    (opt.after ? after : before)(model, values);
    double seconds = now() - start;
    report(checksum(model.weight.data(), descriptors), seconds);
    return 0;
}
