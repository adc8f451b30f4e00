// Sums the flow into each junction of a water network from the heads at the ends of its pipes.
// The pipes are listed in no order; list them by junction.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Pipe {
    int from, to;
    double conductance;
};

struct Junction {
    double head, elevation, demand, inflow;
};

static std::vector<Pipe> lay_pipes(long n, bool ordered)
{
    std::vector<Pipe> pipes;
    for (long j = 0; j + 9 < n; ++j)
        pipes.push_back({int(j), int(j + 1 + j % 8), 0.5 + sample(j)});
    unsigned long state = 1;
    for (size_t i = pipes.size(); !ordered && i > 1; --i) {
        state = state * 6364136223846793005ul + 1;
        std::swap(pipes[i - 1], pipes[(state >> 33) % i]);
    }
    return pipes;
}

KERNEL void before_and_after(const std::vector<Pipe> &pipes, std::vector<Junction> &node)
{
    for (size_t p = 0; p < pipes.size(); ++p) {
        const Pipe &pipe = pipes[p];
        const double q = pipe.conductance * (node[pipe.from].head - node[pipe.to].head); // HOT
        node[pipe.from].inflow -= q;
        node[pipe.to].inflow += q;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const auto pipes = lay_pipes(n, opt.after);
    std::vector<Junction> node(n);
    for (long j = 0; j < n; ++j)
        node[j] = {sample(j), 0, 0, 0};
    double start = now();
    before_and_after(pipes, node);
    double seconds = now() - start;
    report(checksum(&node[0].head, 4 * n), seconds);
    return 0;
}
