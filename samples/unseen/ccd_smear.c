// Removes readout smear from a clipped window of a CCD frame held as row pointers.
// Each column is walked down the rows; interchange, with one running charge per column.
#include "../kernels/harness.h"

typedef struct { double **row; long width, height; } Frame;

static inline double pixel(const Frame *f, long x, long y)
{
    return f->row[y][x]; // HOT
}

KERNEL void before(Frame *f, long x0, long x1, double *charge)
{
    if (x1 > f->width) x1 = f->width;
    for (long x = x0; x < x1; x++) {
        double q = 0;
        for (long y = 0; y < f->height; y++) {
            double v = pixel(f, x, y); // HOT
            f->row[y][x] = v - 1e-4 * q; // HOT
            q += v;
        }
        charge[x] = q;
    }
}

KERNEL void after(Frame *f, long x0, long x1, double *charge)
{
    if (x1 > f->width) x1 = f->width;
    for (long x = x0; x < x1; x++) charge[x] = 0;
    for (long y = 0; y < f->height; y++)
        for (long x = x0; x < x1; x++) {
            double v = pixel(f, x, y);
            f->row[y][x] = v - 1e-4 * charge[x];
            charge[x] += v;
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    double *data = new_samples(n * n), *charge = allocate(n, sizeof *charge);
    Frame f = {allocate(n, sizeof(double *)), n, n};
    for (long y = 0; y < n; y++) f.row[y] = data + (n - 1 - y) * n;
    double start = now();
    for (int step = 0; step < 4; step++)
        (opt.after ? after : before)(&f, 4, n + 4, charge);
    double seconds = now() - start;
    report(checksum(data, n * n), seconds);
    return 0;
}
