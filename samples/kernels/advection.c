// Upwind advection of a tracer on a 2-D grid. The time loop swaps two buffers.
// Problem: each step sweeps the grid by columns. Fix: interchange the two space loops; the time loop has to
// stay outermost.
#include "harness.h"

KERNEL const double *before(int steps, long ny, long nx, double *u, double *next)
{
    for (int t = 0; t < steps; t++) {
        for (long x = 1; x < nx; x++)
            for (long y = 1; y < ny; y++) {
                const long at = y * nx + x;
                next[at] = 0.5 * u[at] + 0.3 * u[at - 1] + 0.2 * u[at - nx]; // HOT
            }
        double *old = u;
        u = next;
        next = old;
    }
    return u;
}

KERNEL const double *after(int steps, long ny, long nx, double *u, double *next)
{
    for (int t = 0; t < steps; t++) {
        for (long y = 1; y < ny; y++)
            for (long x = 1; x < nx; x++) {
                const long at = y * nx + x;
                next[at] = 0.5 * u[at] + 0.3 * u[at - 1] + 0.2 * u[at - nx];
            }
        double *old = u;
        u = next;
        next = old;
    }
    return u;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long ny = opt.n, nx = 700;
    double *u = new_samples(ny * nx), *next = new_samples(ny * nx);

    const double start = now();
    const double *result = (opt.after ? after : before)(6, ny, nx, u, next);
    const double seconds = now() - start;

    report(checksum(result, ny * nx), seconds);
    free(u);
    free(next);
    return 0;
}
