// Follows a pressure surge along a pipeline by the method of characteristics, with swapped buffers.
// Healthy: the links are indirect, but the nodes are numbered along the pipe and fit in the L2.
#include "../kernels/harness.h"
#include <math.h>

typedef struct {
    double head, flow;
} State;

typedef struct {
    int upstream, downstream;
} Link;

static inline double characteristic(const State *s, double impedance)
{
    return s->head + s->flow * (impedance - copysign(0.02, impedance) * fabs(s->flow)); // HOT
}

KERNEL void before(long nodes, const Link *link, const State *old, State *next)
{
    for (long i = 0; i < nodes; i++) {
        double plus = characteristic(&old[link[i].upstream], 1.3); // HOT
        double minus = characteristic(&old[link[i].downstream], -1.3); // HOT
        next[i].head = 0.5 * (plus + minus);
        next[i].flow = (plus - minus) / 2.6;
    }
}

KERNEL void after(long nodes, const Link *link, const State *old, State *next)
{
    before(nodes, link, old, next);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    State *old = allocate(n, sizeof *old), *next = allocate(n, sizeof *next);
    Link *link = allocate(n, sizeof *link);
    for (long i = 0; i < n; i++) {
        old[i] = (State){10 + sample(i), sample(3 * i)};
        link[i] = (Link){i ? i - 1 : 0, i + 1 < n ? i + 1 : i};
    }
    double start = now();
    for (int step = 0; step < 1200; step++) {
        (opt.after ? after : before)(n, link, old, next);
        State *held = old;
        old = next;
        next = held;
    }
    double seconds = now() - start, sum = 0;
    for (long i = 0; i < n; i++)
        sum += (1 + (i & 15)) * (old[i].head + old[i].flow);
    report(sum, seconds);
    return 0;
}
