// Adds up the photon counts in the bins of a short exposure.
// Problem (a small one): the body is one addition, so counting and branching are most of the loop. Fix:
// unroll by four.
#include "harness.h"

KERNEL long before(long n, const long *bins)
{
    long total = 0;
    for (long i = 0; i < n; i++)
        total += bins[i]; // HOT
    return total;
}

KERNEL long after(long n, const long *bins)
{
    long total = 0, i = 0;
    for (; i + 4 <= n; i += 4)
        total += bins[i] + bins[i + 1] + bins[i + 2] + bins[i + 3];
    for (; i < n; i++)
        total += bins[i];
    return total;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    long *bins = allocate(n, sizeof *bins), total = 0;
    for (long i = 0; i < n; i++)
        bins[i] = 100 * sample(i);

    const double start = now();
    for (int rep = 0; rep < 2000; rep++) {
        total += (opt.after ? after : before)(n, bins);
        bins[rep % n]++;
    }
    const double seconds = now() - start;

    report(total, seconds);
    free(bins);
    return 0;
}
