// Accumulates the value of the rock above each block in a section of an open pit.
// Interchange is tempting but illegal: a block needs the next bench of the previous column.
#include "../kernels/harness.h"

typedef struct {
    long benches, columns;
    double price, cost;
} Section;

static inline double larger(double a, double b)
{
    return a > b ? a : b;
}

static inline double worth(const Section *s, double grade)
{
    return s->price * grade - s->cost;
}

KERNEL void before(const Section *s, double *value)
{
    const long w = s->columns;
    for (long c = 1; c < w; c++)
        for (long b = 1; b < s->benches - 1; b++) {
            double best = larger(value[(b - 1) * w + c - 1], value[(b + 1) * w + c - 1]); // HOT
            value[b * w + c] = worth(s, value[b * w + c]) + best; // HOT
        }
}

KERNEL void after(const Section *s, double *value)
{
    const long w = s->columns;
    for (long b = 1; b < s->benches - 1; b++)
        for (long c = 1; c < w; c++) {
            double best = larger(value[(b - 1) * w + c - 1], value[(b + 1) * w + c - 1]);
            value[b * w + c] = worth(s, value[b * w + c]) + best;
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const Section section = {n, n, 2.0, 1.1};
    double *value = new_samples(n * n);
    double start = now();
    if (opt.after)
        after(&section, value);
    else
        before(&section, value);
    double seconds = now() - start;
    report(checksum(value, n * n), seconds);
    return 0;
}
