// Takes an implicit step of diffusion down each column of a plate, with the Thomas algorithm and two buffers.
// Each sweep uses a word of each line; solve a block of columns together, with buffers for each.
#include "harness.h"

enum { BLOCK = 128 };

KERNEL void before(long n, const double *ease, double *heat, double *upper, double *rest)
{
    for (long x = 0; x < n; x++) {
        upper[0] = 0;
        rest[0] = heat[x];
        for (long y = 1; y < n; y++) {
            const double side = ease[y * n + x]; // HOT
            const double pivot = 1 / (1 + 2 * side + side * upper[y - 1]);
            upper[y] = -side * pivot;
            rest[y] = (heat[y * n + x] + side * rest[y - 1]) * pivot; // HOT
        }
        for (long y = n - 2; y >= 0; y--)
            heat[y * n + x] = rest[y] - upper[y] * heat[(y + 1) * n + x]; // HOT
    }
}

KERNEL void after(long n, const double *ease, double *heat, double *upper, double *rest)
{
    for (long first = 0; first < n; first += BLOCK) {
        const long count = n - first < BLOCK ? n - first : BLOCK;
        for (long x = 0; x < count; x++) {
            upper[x] = 0;
            rest[x] = heat[first + x];
        }
        for (long y = 1; y < n; y++)
            for (long x = 0; x < count; x++) {
                const double side = ease[y * n + first + x];
                const double pivot = 1 / (1 + 2 * side + side * upper[(y - 1) * BLOCK + x]);
                upper[y * BLOCK + x] = -side * pivot;
                rest[y * BLOCK + x] = (heat[y * n + first + x] + side * rest[(y - 1) * BLOCK + x]) * pivot;
            }
        for (long y = n - 2; y >= 0; y--)
            for (long x = 0; x < count; x++)
                heat[y * n + first + x] = rest[y * BLOCK + x] - upper[y * BLOCK + x] * heat[(y + 1) * n + first + x];
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    double *ease = new_samples(opt.n * opt.n), *heat = new_samples(opt.n * opt.n);
    double *upper = new_samples(opt.n * BLOCK), *rest = new_samples(opt.n * BLOCK);
    const double start = now();
    for (int step = 0; step < 2; step++)
        (opt.after ? after : before)(opt.n, ease, heat, upper, rest);
    const double seconds = now() - start;
    report(checksum(heat, opt.n * opt.n), seconds);
}
