// Computes the feedforward and the feedback input of each neuron in a layer of a rate model of the cortex.
// One sum reads its weights by rows and the other by columns; split the nest and interchange the second half.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

using Rates = std::vector<double>;

// The synapses from one layer to the next, with a row for each receiving neuron.
class Projection {
public:
    Projection(size_t neurons, long seed) : neurons_(neurons), weights_(neurons * neurons)
    {
        for (size_t s = 0; s < weights_.size(); ++s)
            weights_[s] = (sample(seed + s) - 0.45) / neurons;
    }
    double weight(size_t post, size_t pre) const { return weights_[post * neurons_ + pre]; } // HOT

private:
    size_t neurons_;
    std::vector<double> weights_;
};

struct Layer {
    explicit Layer(size_t neurons) : basal(neurons), apical(neurons), rate(neurons) {}
    size_t size() const { return rate.size(); }
    void fire()
    {
        for (size_t i = 0; i < size(); ++i)
            rate[i] = std::max(0.0, basal[i] * (1 + 20 * apical[i]));
    }

    Rates basal, apical, rate;
};

KERNEL void before(const Projection &in, const Projection &out, const Rates &below, const Rates &above, Layer &layer)
{
    const size_t n = layer.size();
    for (size_t i = 0; i < n; ++i) {
        double forward = 0, feedback = 0;
        for (size_t j = 0; j < n; ++j) {
            forward += in.weight(i, j) * below[j];
            feedback += out.weight(j, i) * above[j]; // HOT
        }
        layer.basal[i] = forward;
        layer.apical[i] = feedback;
    }
    layer.fire();
}

KERNEL void after(const Projection &in, const Projection &out, const Rates &below, const Rates &above, Layer &layer)
{
    const size_t n = layer.size();
    for (size_t i = 0; i < n; ++i) {
        double forward = 0;
        for (size_t j = 0; j < n; ++j)
            forward += in.weight(i, j) * below[j];
        layer.basal[i] = forward;
        layer.apical[i] = 0;
    }
    for (size_t j = 0; j < n; ++j)
        for (size_t i = 0; i < n; ++i)
            layer.apical[i] += out.weight(j, i) * above[j];
    layer.fire();
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const Projection in(opt.n, 0), out(opt.n, 13);
    Rates below(opt.n), above(opt.n);
    for (long i = 0; i < opt.n; ++i) {
        below[i] = 40 * sample(3 * i);
        above[i] = sample(5 * i + 1);
    }
    Layer layer(opt.n);
    double start = now();
    (opt.after ? after : before)(in, out, below, above, layer);
    double seconds = now() - start;
    report(checksum(layer.rate.data(), opt.n), seconds);
    return 0;
}
