// Finds the first saturated pixel of a CCD frame in read-out order, which is column by column.
// Trap: the search only reads, so no memory dependence forbids an interchange. But it stops at the first
// match, and in row order `after` meets another pixel first.
#include <vector>

#include "harness.h"

KERNEL long before(long rows, long cols, const std::vector<double> &frame, double limit)
{
    for (long c = 0; c < cols; c++)
        for (long r = 0; r < rows; r++)
            if (frame[r * cols + c] >= limit) // HOT
                return r * cols + c;
    return -1;
}

KERNEL long after(long rows, long cols, const std::vector<double> &frame, double limit)
{
    for (long r = 0; r < rows; r++)
        for (long c = 0; c < cols; c++)
            if (frame[r * cols + c] >= limit)
                return r * cols + c;
    return -1;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long rows = opt.n, cols = 700;
    std::vector<double> frame(rows * cols);
    for (long i = 0; i < rows * cols; i++)
        frame[i] = sample(i);
    frame[(rows - 2) * cols + cols - 9] = 100;
    frame[(rows - 9) * cols + cols - 2] = 100;
    double total = 0;

    const double start = now();
    for (int rep = 0; rep < 6; rep++)
        total += (opt.after ? after : before)(rows, cols, frame, 1.0 + rep);
    const double seconds = now() - start;

    report(total, seconds);
    return 0;
}
