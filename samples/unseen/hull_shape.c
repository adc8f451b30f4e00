// Takes one momentum step in the optimization of a ship's hull, over the offsets of its surface points.
// Each vector helper streams the long vectors again; fuse their loops.
#include "../kernels/harness.h"

typedef struct {
    long count;
    double *offset, *velocity, *drag_gradient, *volume_gradient;
} Design;

typedef struct {
    double rate, momentum, multiplier, stiffness;
} Step;

static void scale(long n, double a, double *x)
{
    for (long i = 0; i < n; i++)
        x[i] *= a; // HOT
}

static void add_scaled(long n, double a, const double *x, double *y)
{
    for (long i = 0; i < n; i++)
        y[i] += a * x[i]; // HOT
}

KERNEL void before(Design *d, Step s)
{
    add_scaled(d->count, s.multiplier, d->volume_gradient, d->drag_gradient);
    add_scaled(d->count, s.stiffness, d->offset, d->drag_gradient);
    scale(d->count, s.momentum, d->velocity);
    add_scaled(d->count, -s.rate, d->drag_gradient, d->velocity);
    add_scaled(d->count, 1, d->velocity, d->offset);
}

KERNEL void after(Design *d, Step s)
{
    for (long i = 0; i < d->count; i++) {
        double gradient = d->drag_gradient[i] + s.multiplier * d->volume_gradient[i] + s.stiffness * d->offset[i];
        double velocity = s.momentum * d->velocity[i] - s.rate * gradient;
        d->drag_gradient[i] = gradient;
        d->velocity[i] = velocity;
        d->offset[i] += velocity;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Design hull = {n, new_samples(n), new_samples(n), new_samples(n), new_samples(n)};
    const Step step = {.rate = 0.05, .momentum = 0.9, .multiplier = -0.4, .stiffness = 0.01};
    double start = now();
    (opt.after ? after : before)(&hull, step);
    double seconds = now() - start;
    report(checksum(hull.offset, n), seconds);
    return 0;
}
