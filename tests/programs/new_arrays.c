// Nests whose interchange needs the statements around the inner loop moved.
#include "../../samples/kernels/harness.h"

enum { N = 301, WIDTH = 1500, HEIGHT = 600, TAPS = 9 };

// gcc makes a `memset` of the first statement.
KERNEL void zeroed(long n, long rows, const double *restrict table, const double *restrict weights, double *restrict sums)
{
    for (long column = 0; column < n; column++) {
        sums[column] = 0;
        for (long row = 0; row < rows; row++)
            sums[column] += table[row * n + column] * weights[row]; // ZEROED
    }
}

KERNEL void blurred(long width, long height, long taps, const double *from, const double *weights, double *to)
{
    for (long x = 0; x < width; x++)
        for (long y = 0; y < height; y++) {
            double sum = 0;
            for (long tap = 0; tap < taps; tap++)
                sum += from[(y + tap) * width + x] * weights[tap];
            to[y * width + x] = sum / taps;
        }
}

int main(int argc, char **argv)
{
    if (argc > 1 && argv[1][0] == 'B') {
        double *to = new_samples(WIDTH * HEIGHT);
        blurred(WIDTH, HEIGHT, TAPS, new_samples(WIDTH * (HEIGHT + TAPS)), new_samples(TAPS), to);
        report(checksum(to, WIDTH * HEIGHT), 0);
    } else {
        volatile long n = N;
        double *sums = new_samples(N);
        zeroed(n, n, new_samples(N * N), new_samples(N), sums);
        report(checksum(sums, N), 0);
    }
}
