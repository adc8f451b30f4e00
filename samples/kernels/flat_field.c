// Flat-field correction of a detector frame, as an OpenMP parallel loop. Build with -fopenmp.
// Problem: each thread walks down columns of three arrays. Fix: interchange, which shares out the rows.
#include "harness.h"

KERNEL void before(long rows, long cols, double *frame, const double *dark, const double *gain)
{
#pragma omp parallel for
    for (long c = 0; c < cols; c++)
        for (long r = 0; r < rows; r++)
            frame[r * cols + c] = (frame[r * cols + c] - dark[r * cols + c]) * gain[r * cols + c]; // HOT
}

KERNEL void after(long rows, long cols, double *frame, const double *dark, const double *gain)
{
#pragma omp parallel for
    for (long r = 0; r < rows; r++)
        for (long c = 0; c < cols; c++)
            frame[r * cols + c] = (frame[r * cols + c] - dark[r * cols + c]) * gain[r * cols + c];
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long rows = opt.n, cols = 900;
    double *frame = new_samples(rows * cols);
    double *dark = new_samples(rows * cols), *gain = new_samples(rows * cols);

    const double start = now();
    for (int rep = 0; rep < 5; rep++)
        (opt.after ? after : before)(rows, cols, frame, dark, gain);
    const double seconds = now() - start;

    report(checksum(frame, rows * cols), seconds);
    free(frame);
    free(dark);
    free(gain);
    return 0;
}
