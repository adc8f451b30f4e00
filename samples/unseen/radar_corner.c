// Turns a block of radar echoes from pulse order to range order and corrects the phase of each pulse.
// One of the two arrays is always crossed by columns; tile the loops.
#include "../kernels/harness.h"

enum { BLOCK = 16 };

typedef struct {
    double re, im;
} Echo;

static inline Echo rotate(Echo a, Echo b)
{
    return (Echo){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static Echo *record(long count)
{
    Echo *e = allocate(count, sizeof *e);
    for (long i = 0; i < count; i++)
        e[i] = (Echo){sample(2 * i) - 0.5, sample(2 * i + 1) - 0.5};
    return e;
}

KERNEL void before(long pulses, long gates, const Echo *raw, const Echo *phase, Echo *turned)
{
    for (long p = 0; p < pulses; p++)
        for (long g = 0; g < gates; g++)
            turned[g * pulses + p] = rotate(raw[p * gates + g], phase[p]); // HOT
}

KERNEL void after(long pulses, long gates, const Echo *raw, const Echo *phase, Echo *turned)
{
    for (long p0 = 0; p0 < pulses; p0 += BLOCK)
        for (long g0 = 0; g0 < gates; g0 += BLOCK)
            for (long g = g0; g < g0 + BLOCK && g < gates; g++)
                for (long p = p0; p < p0 + BLOCK && p < pulses; p++)
                    turned[g * pulses + p] = rotate(raw[p * gates + g], phase[p]);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Echo *raw = record(n * n), *phase = record(n), *turned = record(n * n);
    double start = now();
    if (opt.after)
        after(n, n, raw, phase, turned);
    else
        before(n, n, raw, phase, turned);
    double seconds = now() - start;
    report(checksum((const double *)turned, 2 * n * n), seconds);
    return 0;
}
