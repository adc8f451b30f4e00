// Vertical pass of a three-tap box blur on an image held as a vector of vectors.
// Problem: the filter is run down one column at a time. Fix: interchange.
#include <vector>

#include "harness.h"

using Image = std::vector<std::vector<double>>;

KERNEL void before(const Image &in, Image &out)
{
    const size_t height = in.size(), width = in[0].size();
    for (size_t x = 0; x < width; x++)
        for (size_t y = 1; y + 1 < height; y++)
            out[y][x] = (in[y - 1][x] + in[y][x] + in[y + 1][x]) * (1.0 / 3); // HOT
}

KERNEL void after(const Image &in, Image &out)
{
    const size_t height = in.size(), width = in[0].size();
    for (size_t y = 1; y + 1 < height; y++)
        for (size_t x = 0; x < width; x++)
            out[y][x] = (in[y - 1][x] + in[y][x] + in[y + 1][x]) * (1.0 / 3);
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long height = opt.n, width = 500;
    Image in(height, std::vector<double>(width)), out = in;
    for (long y = 0; y < height; y++)
        for (long x = 0; x < width; x++)
            in[y][x] = sample(y * width + x);

    const double start = now();
    for (int rep = 0; rep < 4; rep++)
        (opt.after ? after : before)(in, out);
    const double seconds = now() - start;

    double sum = 0;
    for (const auto &row : out)
        sum += checksum(row.data(), width);
    report(sum, seconds);
    return 0;
}
