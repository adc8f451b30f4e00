// Takes one step of gradient descent on a neural network, with clipping, decay, momentum and averaging.
// Each stage is a separate pass over tensors that outgrow the caches; fuse the stages.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

using Tensor = std::vector<double>;

struct Model {
    Tensor weight, gradient, velocity, average;
    explicit Model(size_t n) : weight(n), gradient(n), velocity(n), average(n) {}
};

struct Settings {
    double rate = 0.01, momentum = 0.9, decay = 1e-4, limit = 0.45, memory = 0.99;
};

// y = a x + b y
static void blend(double a, const Tensor &x, double b, Tensor &y)
{
    std::transform(x.begin(), x.end(), y.begin(), y.begin(), [=](double u, double v) { return a * u + b * v; }); // HOT
}

static double clip(double g, double limit)
{
    return std::min(std::max(g, -limit), limit);
}

KERNEL void before(Model &m, const Settings s)
{
    for (double &g : m.gradient)
        g = clip(g, s.limit); // HOT
    blend(s.decay, m.weight, 1, m.gradient); // HOT
    blend(1, m.gradient, s.momentum, m.velocity); // HOT
    blend(-s.rate, m.velocity, 1, m.weight); // HOT
    blend(1 - s.memory, m.weight, s.memory, m.average); // HOT
    std::fill(m.gradient.begin(), m.gradient.end(), 0.0); // HOT
}

KERNEL void after(Model &m, const Settings s)
{
    for (size_t i = 0; i < m.weight.size(); ++i) {
        const double g = s.decay * m.weight[i] + clip(m.gradient[i], s.limit);
        const double v = g + s.momentum * m.velocity[i];
        const double w = m.weight[i] - s.rate * v;
        m.velocity[i] = v;
        m.weight[i] = w;
        m.average[i] = (1 - s.memory) * w + s.memory * m.average[i];
        m.gradient[i] = 0;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Model model(opt.n);
    for (long i = 0; i < opt.n; ++i) {
        model.average[i] = model.weight[i] = sample(i) - 0.5;
        model.gradient[i] = sample(7 * i) - 0.5;
    }
    double start = now();
    (opt.after ? after : before)(model, Settings{});
    double seconds = now() - start;
    report(checksum(model.average.data(), opt.n) + checksum(model.velocity.data(), opt.n), seconds);
    return 0;
}
