// Accumulates the net trade between all pairs of regions.
// Exports go by row and imports by column, so no loop order suits both; tile.
#include "../kernels/harness.h"

enum { TILE = 8 };

static inline double net(const double *flow, const double *duty, long n, long from, long to)
{
    return flow[from * n + to] - duty[to * n + from] * flow[to * n + from]; // HOT
}

KERNEL void before(const double *flow, const double *duty, double *balance, long n)
{
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
            balance[i * n + j] += net(flow, duty, n, i, j); // HOT
}

KERNEL void after(const double *flow, const double *duty, double *balance, long n)
{
    for (long i0 = 0; i0 < n; i0 += TILE)
        for (long j0 = 0; j0 < n; j0 += TILE)
            for (long i = i0; i < i0 + TILE && i < n; i++)
                for (long j = j0; j < j0 + TILE && j < n; j++)
                    balance[i * n + j] += net(flow, duty, n, i, j);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    double *flow = new_samples(n * n), *duty = new_samples(n * n), *balance = new_samples(n * n);
    double start = now();
    for (int step = 0; step < 3; step++)
        (opt.after ? after : before)(flow, duty, balance, n);
    double seconds = now() - start;
    report(checksum(balance, n * n), seconds);
    return 0;
}
