// Whitens a long seismic trace in several passes, through a scratch copy.
// The scratch is mapped, faulted in and freed on every pass; keep it.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

static void whiten(double *trace, double *scratch, long n)
{
    for (long i = 0; i < n; i++)
        scratch[i] = 0.9 * trace[i]; // HOT
    for (long i = 1; i < n; i++)
        trace[i] = scratch[i] - 0.4 * scratch[i - 1];
}

KERNEL void before(double *trace, long n)
{
    double *scratch = new double[n]; // HOT
    whiten(trace, scratch, n); // HOT
    delete[] scratch; // HOT
}

KERNEL void after(double *trace, long n)
{
    static double *scratch = new double[n];
    whiten(trace, scratch, n);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    double *trace = new_samples(n);
    double start = now();
    for (int step = 0; step < 3; step++)
        (opt.after ? after : before)(trace, n);
    double seconds = now() - start;
    report(checksum(trace, n), seconds);
    return 0;
}
