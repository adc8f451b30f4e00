// One time step of sound in a pipe on a staggered grid: first the velocity, then the pressure.
// Trap: both loops sweep the same two long arrays, which invites fusion. But p[i] needs the new v[i + 1],
// which the fused loop in `after` has not computed yet.
#include "harness.h"

KERNEL void before(long n, double courant, double *restrict v, double *restrict p)
{
    for (long i = 1; i < n - 1; i++)
        v[i] -= courant * (p[i] - p[i - 1]); // HOT
    for (long i = 1; i < n - 1; i++)
        p[i] -= courant * (v[i + 1] - v[i]); // HOT
}

KERNEL void after(long n, double courant, double *restrict v, double *restrict p)
{
    for (long i = 1; i < n - 1; i++) {
        v[i] -= courant * (p[i] - p[i - 1]);
        p[i] -= courant * (v[i + 1] - v[i]);
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *v = allocate(n, sizeof *v), *p = new_samples(n);

    const double start = now();
    for (int rep = 0; rep < 4; rep++)
        (opt.after ? after : before)(n, 0.5, v, p);
    const double seconds = now() - start;

    report(checksum(p, n), seconds);
    free(v);
    free(p);
    return 0;
}
