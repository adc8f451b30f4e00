// Smooths ever smaller corners of a height field along their rows and then down their columns, with one routine that takes
// a stride. The first sweep is long and healthy, and the second uses a word of each line.
#include "../../samples/kernels/harness.h"

enum { TAPS = 5, LEVELS = 3 };

static KERNEL void smooth(long count, const double *taps, const double *from, double *to, long stride)
{
    for (long i = 0; i + TAPS <= count; i++) {
        const double *near = from + i * stride;
        to[i * stride] = taps[0] * near[0] + taps[1] * near[stride] + taps[2] * near[2 * stride]
                         + taps[3] * near[3 * stride] + taps[4] * near[4 * stride];
    }
}

KERNEL void pyramid(long n, const double *taps, double *height, double *work)
{
    for (long level = 0, side = n; level < LEVELS; level++, side /= 2) {
        for (long y = 0; y < side; y++)
            smooth(side, taps, height + y * side, work + y * side, 1);
        for (long x = 0; x < side; x++)
            smooth(side, taps, work + x, height + x, side); // COLUMNS
    }
}

int main(void)
{
    const long n = 500;
    const double taps[TAPS] = {0.1, 0.2, 0.4, 0.2, 0.1};
    double *height = new_samples(n * n), *work = new_samples(n * n);
    pyramid(n, taps, height, work);
    report(checksum(height, n * n), 0);
}
