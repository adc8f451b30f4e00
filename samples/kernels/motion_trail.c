// Blends one image into another. The caller passes two views of the same image, a pixel apart on the
// diagonal, to draw a motion trail.
// Trap: the column order invites an interchange, and the kernel alone allows one. At run time `dst` and
// `src` overlap, so `after` reads pixels that it has already blended.
#include "harness.h"

KERNEL void before(long rows, long cols, long ld, double *dst, const double *src)
{
    for (long x = 0; x < cols; x++)
        for (long y = 0; y < rows; y++)
            dst[y * ld + x] = 0.5 * (dst[y * ld + x] + src[y * ld + x]); // HOT
}

KERNEL void after(long rows, long cols, long ld, double *dst, const double *src)
{
    for (long y = 0; y < rows; y++)
        for (long x = 0; x < cols; x++)
            dst[y * ld + x] = 0.5 * (dst[y * ld + x] + src[y * ld + x]);
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long rows = opt.n, cols = 700;
    double *image = new_samples(rows * cols);

    const double start = now();
    for (int rep = 0; rep < 4; rep++)
        (opt.after ? after : before)(rows - 1, cols - 1, cols, image + cols, image + 1);
    const double seconds = now() - start;

    report(checksum(image, rows * cols), seconds);
    free(image);
    return 0;
}
