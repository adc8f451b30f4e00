// FIR filter applied to a long signal, one tap at a time.
// Problem: every tap streams both arrays through the cache again. Fix: tile the sample loop, so that all
// taps work on one block while it is cached.
#include "harness.h"

KERNEL void before(long n, long taps, const double *h, const double *restrict x, double *restrict y)
{
    for (long t = 0; t < taps; t++)
        for (long i = 0; i < n; i++)
            y[i] += h[t] * x[i + t]; // HOT
}

KERNEL void after(long n, long taps, const double *h, const double *restrict x, double *restrict y)
{
    const long block = 512;
    for (long first = 0; first < n; first += block) {
        const long last = first + block < n ? first + block : n;
        for (long t = 0; t < taps; t++)
            for (long i = first; i < last; i++)
                y[i] += h[t] * x[i + t];
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n, taps = 8;
    double *h = new_samples(taps), *x = new_samples(n + taps), *y = new_samples(n);

    const double start = now();
    (opt.after ? after : before)(n, taps, h, x, y);
    const double seconds = now() - start;

    report(checksum(y, n), seconds);
    free(h);
    free(x);
    free(y);
    return 0;
}
