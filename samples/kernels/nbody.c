// Accelerations of N bodies that attract each other in a plane, with softened gravity, by direct summation.
// Clean: the bodies fit in the cache and arithmetic sets the pace. The twins are the same.
#include "harness.h"

struct Body {
    double x, y, mass;
};

KERNEL void before(long n, const struct Body *restrict bodies, double *restrict acc)
{
    for (long i = 0; i < n; i++) {
        double ax = 0, ay = 0;
        for (long j = 0; j < n; j++) {
            const double dx = bodies[j].x - bodies[i].x, dy = bodies[j].y - bodies[i].y; // HOT
            const double pull = bodies[j].mass / (dx * dx + dy * dy + 1e-4);
            ax += pull * dx;
            ay += pull * dy;
        }
        acc[2 * i] = ax;
        acc[2 * i + 1] = ay;
    }
}

KERNEL void after(long n, const struct Body *restrict bodies, double *restrict acc)
{
    for (long i = 0; i < n; i++) {
        double ax = 0, ay = 0;
        for (long j = 0; j < n; j++) {
            const double dx = bodies[j].x - bodies[i].x, dy = bodies[j].y - bodies[i].y;
            const double pull = bodies[j].mass / (dx * dx + dy * dy + 1e-4);
            ax += pull * dx;
            ay += pull * dy;
        }
        acc[2 * i] = ax;
        acc[2 * i + 1] = ay;
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    struct Body *bodies = allocate(n, sizeof *bodies);
    double *acc = allocate(2 * n, sizeof *acc);
    for (long i = 0; i < n; i++)
        bodies[i] = (struct Body){sample(i), sample(i * i), 1 + sample(7 * i)};

    const double start = now();
    for (int rep = 0; rep < 3; rep++)
        (opt.after ? after : before)(n, bodies, acc);
    const double seconds = now() - start;

    report(checksum(acc, 2 * n), seconds);
    free(bodies);
    free(acc);
    return 0;
}
