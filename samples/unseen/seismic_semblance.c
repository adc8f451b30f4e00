// Measures how well the traces of a seismic gather agree once each is shifted by its moveout.
// Each time sample visits every trace through its row pointer; interchange, to add up whole traces.
#include "../kernels/harness.h"

typedef struct {
    long traces, window;
    float **trace;
    int *moveout;
    double *energy;
} Gather;

static float corrected(const Gather *g, long r, long t)
{
    return g->trace[r][t + g->moveout[r]]; // HOT
}

KERNEL void before(const Gather *g, double *semblance)
{
    for (long t = 0; t < g->window; t++) {
        double stack = 0, energy = 0;
        for (long r = 0; r < g->traces; r++) {
            double a = corrected(g, r, t); // HOT
            stack += a;
            energy += a * a;
        }
        semblance[t] = stack * stack / (g->traces * energy + 1e-9);
    }
}

KERNEL void after(const Gather *g, double *semblance)
{
    for (long t = 0; t < g->window; t++)
        semblance[t] = g->energy[t] = 0;
    for (long r = 0; r < g->traces; r++)
        for (long t = 0; t < g->window; t++) {
            double a = corrected(g, r, t);
            semblance[t] += a;
            g->energy[t] += a * a;
        }
    for (long t = 0; t < g->window; t++)
        semblance[t] = semblance[t] * semblance[t] / (g->traces * g->energy[t] + 1e-9);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n, window = 900, length = window + 200;
    Gather g = {n, window, allocate(n, sizeof(float *)), allocate(n, sizeof(int)), allocate(window, sizeof(double))};
    for (long r = 0; r < n; r++) {
        g.trace[r] = allocate(length, sizeof(float));
        g.moveout[r] = 200.0 * r * r / n / n;
        for (long t = 0; t < length; t++)
            g.trace[r][t] = sample(r * length + t) - 0.3;
    }
    double *semblance = allocate(window, sizeof *semblance);
    double start = now();
    (opt.after ? after : before)(&g, semblance);
    double seconds = now() - start;
    report(checksum(semblance, window), seconds);
    return 0;
}
