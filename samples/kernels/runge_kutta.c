// Integrates many decaying populations by the classical Runge-Kutta method.
// Problem: each step allocates its four slopes, and the kernel maps their pages anew. Fix: allocate them once.
#include "harness.h"

enum { STEPS = 40, STAGES = 4 };

static inline void step(long n, double *y, double **k)
{
    for (int stage = 0; stage < STAGES; stage++) {
        const double *last = stage ? k[stage - 1] : y, h = stage ? (stage == 3 ? 0.01 : 0.005) : 0;
        for (long i = 0; i < n; i++)
            k[stage][i] = -(y[i] + h * last[i]); // HOT
    }
    for (long i = 0; i < n; i++)
        y[i] += 0.01 / 6 * (k[0][i] + 2 * (k[1][i] + k[2][i]) + k[3][i]);
}

static inline void advance(long n, double *y, int steps)
{
    double *k[STAGES];
    for (int stage = 0; stage < STAGES; stage++)
        if (!(k[stage] = malloc(n * sizeof *y)))
            exit(1);
    for (int t = 0; t < steps; t++)
        step(n, y, k);
    for (int stage = 0; stage < STAGES; stage++)
        free(k[stage]);
}

KERNEL void before(long n, double *y)
{
    for (int t = 0; t < STEPS; t++)
        advance(n, y, 1);
}

KERNEL void after(long n, double *y)
{
    advance(n, y, STEPS);
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    double *y = new_samples(opt.n);
    const double start = now();
    (opt.after ? after : before)(opt.n, y);
    const double seconds = now() - start;
    report(checksum(y, opt.n), seconds);
}
