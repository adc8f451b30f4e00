// Turns a picture by a quarter. The loop over a pixel's channels stays within a line, and must not hide the long stride.
#include "../../samples/kernels/harness.h"

KERNEL void turn(long n, long channels, const double *from, double *to)
{
    for (long y = 0; y < n; y++)
        for (long x = 0; x < n; x++)
            for (long channel = 0; channel < channels; channel++)
                to[(y * n + x) * channels + channel] += from[((n - 1 - x) * n + y) * channels + channel];
}

int main(void)
{
    const long n = 1024, channels = 2;
    double *from = new_samples(n * n * channels), *to = new_samples(n * n * channels);
    turn(n, channels, from, to);
    report(checksum(to, n * n * channels), 0);
}
