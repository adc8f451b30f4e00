// Estimates the development factors of an insurer's run-off triangle.
// The triangle is stored by origin period but summed by delay; interchange the loops.
#include "../kernels/harness.h"

typedef struct {
    long periods;
    double *paid, *credibility;
} Triangle;

static double factor(double later, double earlier)
{
    return earlier > 0 ? later / earlier : 1;
}

KERNEL void before(const Triangle *t, double *growth)
{
    const long m = t->periods;
    for (long d = 0; d < m - 1; d++) {
        double earlier = 0, later = 0;
        for (long o = 0; o < m - 1 - d; o++) {
            earlier += t->credibility[o] * t->paid[o * m + d]; // HOT
            later += t->credibility[o] * t->paid[o * m + d + 1]; // HOT
        }
        growth[d] = factor(later, earlier);
    }
}

KERNEL void after(const Triangle *t, double *growth)
{
    const long m = t->periods;
    double *earlier = allocate(m, sizeof *earlier), *later = allocate(m, sizeof *later);
    for (long o = 0; o < m - 1; o++)
        for (long d = 0; d < m - 1 - o; d++) {
            earlier[d] += t->credibility[o] * t->paid[o * m + d];
            later[d] += t->credibility[o] * t->paid[o * m + d + 1];
        }
    for (long d = 0; d < m - 1; d++)
        growth[d] = factor(later[d], earlier[d]);
    free(earlier);
    free(later);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const Triangle book = {n, new_samples(n * n), new_samples(n)};
    double *growth = new_samples(n);
    double start = now();
    if (opt.after)
        after(&book, growth);
    else
        before(&book, growth);
    double seconds = now() - start;
    report(checksum(growth, n - 1), seconds);
    return 0;
}
