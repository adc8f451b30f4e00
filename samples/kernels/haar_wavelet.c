// One level of the Haar transform down each column of an image, through a line buffer.
// Problem: with N a power of two, a column falls into a few cache sets and is gone before its neighbour
// needs the same lines. Fix: pad each row by one cache line.
#include "harness.h"

static const double ROOT_HALF = 0.7071067811865476;

KERNEL void before(long n, long ld, double *image, double *line)
{
    for (long x = 0; x < n; x++) {
        for (long y = 0; y < n; y++)
            line[y] = image[y * ld + x]; // HOT
        for (long y = 0; y < n / 2; y++) {
            image[y * ld + x] = (line[2 * y] + line[2 * y + 1]) * ROOT_HALF; // HOT
            image[(n / 2 + y) * ld + x] = (line[2 * y] - line[2 * y + 1]) * ROOT_HALF; // HOT
        }
    }
}

KERNEL void after(long n, long ld, double *image, double *line)
{
    for (long x = 0; x < n; x++) {
        for (long y = 0; y < n; y++)
            line[y] = image[y * ld + x];
        for (long y = 0; y < n / 2; y++) {
            image[y * ld + x] = (line[2 * y] + line[2 * y + 1]) * ROOT_HALF;
            image[(n / 2 + y) * ld + x] = (line[2 * y] - line[2 * y + 1]) * ROOT_HALF;
        }
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n, ld = opt.after ? n + 8 : n;
    double *image = allocate(n * ld, sizeof *image), *line = allocate(n, sizeof *line);
    for (long y = 0; y < n; y++)
        for (long x = 0; x < n; x++)
            image[y * ld + x] = sample(y * n + x);

    const double start = now();
    for (int rep = 0; rep < 12; rep++)
        (opt.after ? after : before)(n, ld, image, line);
    const double seconds = now() - start;

    double sum = 0;
    for (long y = 0; y < n; y++)
        sum += checksum(image + y * ld, n);
    report(sum, seconds);
    free(image);
    free(line);
    return 0;
}
