// Screens a power grid for the extra loading that each planned outage causes.
// The set-up of each outage hides a walk down a column; distribute the loop, then interchange.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Network {
    size_t lines;
    std::vector<double> flow, shift;

    explicit Network(size_t n) : lines(n), flow(n), shift(n * n)
    {
        for (size_t l = 0; l < n; ++l)
            flow[l] = 100 * sample(l + 2);
        for (size_t i = 0; i < n * n; ++i)
            shift[i] = 0.4 * sample(i) - 0.2;
    }
    double factor(size_t line, size_t outage) const { return shift[line * lines + outage]; }
};

KERNEL void before(const Network &net, std::vector<double> &moved, std::vector<double> &stress)
{
    for (size_t o = 0; o < net.lines; ++o) {
        moved[o] = net.flow[o] / (1 - net.factor(o, o));
        stress[o] = 0;
        for (size_t l = 0; l < net.lines; ++l) {
            const double load = net.flow[l] + net.factor(l, o) * moved[o]; // HOT
            stress[o] += load * load;
        }
    }
}

KERNEL void after(const Network &net, std::vector<double> &moved, std::vector<double> &stress)
{
    for (size_t o = 0; o < net.lines; ++o) {
        moved[o] = net.flow[o] / (1 - net.factor(o, o));
        stress[o] = 0;
    }
    for (size_t l = 0; l < net.lines; ++l) {
        for (size_t o = 0; o < net.lines; ++o) {
            const double load = net.flow[l] + net.factor(l, o) * moved[o];
            stress[o] += load * load;
        }
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const Network net(n);
    std::vector<double> moved(n), stress(n);
    double start = now();
    if (opt.after)
        after(net, moved, stress);
    else
        before(net, moved, stress);
    double seconds = now() - start;
    report(checksum(stress.data(), n), seconds);
    return 0;
}
