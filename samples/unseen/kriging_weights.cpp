// Finds the kriging weights of ore samples from a stored LDL' factor of their covariance.
// The backward solve walks the columns of a triangle that is kept by rows; interchange its loops.
#include "../kernels/harness.h"
#include <memory>
#include <numeric>
#include <vector>

using Vector = std::vector<double>;

struct Factor {
    std::vector<std::unique_ptr<double[]>> lower; // row i holds the i entries left of the unit diagonal
    Vector pivot;

    long order() const { return pivot.size(); }
    double operator()(long i, long j) const { return lower[i][j]; } // HOT

    void forward(Vector &x) const
    {
        for (long i = 0; i < order(); ++i)
            x[i] -= std::inner_product(lower[i].get(), lower[i].get() + i, x.begin(), 0.0);
        for (long i = 0; i < order(); ++i)
            x[i] /= pivot[i];
    }
};

KERNEL void before(const Factor &factor, Vector &weight)
{
    factor.forward(weight);
    const long last = factor.order() - 1;
    for (long j = last - 1; j >= 0; --j)
        for (long i = last; i > j; --i)
            weight[j] -= factor(i, j) * weight[i]; // HOT
}

KERNEL void after(const Factor &factor, Vector &weight)
{
    factor.forward(weight);
    const long last = factor.order() - 1;
    for (long i = last; i > 0; --i)
        for (long j = i - 1; j >= 0; --j)
            weight[j] -= factor(i, j) * weight[i];
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Factor factor;
    Vector weight(n);
    for (long i = 0; i < n; ++i) {
        auto &row = factor.lower.emplace_back(new double[i]);
        for (long j = 0; j < i; ++j)
            row[j] = sample(i * n + j) / n;
        factor.pivot.push_back(1 + sample(i));
        weight[i] = sample(3 * i + 1);
    }
    double start = now();
    (opt.after ? after : before)(factor, weight);
    double seconds = now() - start;
    report(checksum(weight.data(), n), seconds);
    return 0;
}
