// Edge strength by central differences, on an image held as row pointers with one allocation to a row.
// Problem: the inner loop moves to another row at every step. Fix: interchange.
#include <math.h>

#include "harness.h"

KERNEL void before(long height, long width, double **in, double **out)
{
    for (long x = 1; x < width - 1; x++)
        for (long y = 1; y < height - 1; y++) {
            const double gx = in[y][x + 1] - in[y][x - 1]; // HOT
            const double gy = in[y + 1][x] - in[y - 1][x]; // HOT
            out[y][x] = fabs(gx) + fabs(gy); // HOT
        }
}

KERNEL void after(long height, long width, double **in, double **out)
{
    for (long y = 1; y < height - 1; y++)
        for (long x = 1; x < width - 1; x++) {
            const double gx = in[y][x + 1] - in[y][x - 1];
            const double gy = in[y + 1][x] - in[y - 1][x];
            out[y][x] = fabs(gx) + fabs(gy);
        }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long height = opt.n, width = 600;
    double **in = allocate(height, sizeof *in), **out = allocate(height, sizeof *out);
    for (long y = 0; y < height; y++) {
        in[y] = allocate(width, sizeof **in);
        out[y] = allocate(width, sizeof **out);
        for (long x = 0; x < width; x++)
            in[y][x] = sample(y * width + x);
    }

    const double start = now();
    for (int rep = 0; rep < 4; rep++)
        (opt.after ? after : before)(height, width, in, out);
    const double seconds = now() - start;

    double sum = 0;
    for (long y = 0; y < height; y++) {
        sum += checksum(out[y], width);
        free(in[y]);
        free(out[y]);
    }
    report(sum, seconds);
    free(in);
    free(out);
    return 0;
}
