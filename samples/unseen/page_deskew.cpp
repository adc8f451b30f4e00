// Finds the tilt of a ruled form by summing its ink along nearly vertical lines at several slopes.
// The bitmap rounds its pitch up to a power of two, so a line stays in a few cache sets; pad the pitch.
#include "../kernels/harness.h"
#include <cstdint>
#include <vector>

class Bitmap {
    std::vector<uint16_t> pixels;
    size_t pitch;

public:
    const int width, height;

    Bitmap(int width, int height, size_t pitch)
        : pixels(pitch * height), pitch(pitch), width(width), height(height)
    {
    }
    uint16_t *scanline(int y) { return &pixels[y * pitch]; }
    uint16_t ink(int x, int y) const { return pixels[y * pitch + x]; } // HOT
};

constexpr int page_width = 1700, page_height = 600, margin = 20;

static size_t power_of_two(size_t least)
{
    size_t size = 1;
    while (size < least)
        size *= 2;
    return size;
}

// The slope is in 1/65536 of a pixel for each scanline.
static long ink_along(const Bitmap &page, int x, int slope)
{
    long total = 0;
    for (int y = 0, position = x << 16; y < page.height; ++y, position += slope)
        total += page.ink(position >> 16, y); // HOT
    return total;
}

static double contrast(const Bitmap &page, int slope)
{
    double sum = 0, previous = 0;
    for (int x = margin; x < page.width - margin; ++x) {
        const double line = ink_along(page, x, slope); // HOT
        sum += (line - previous) * (line - previous);
        previous = line;
    }
    return sum;
}

static void score_slopes(size_t pitch, std::vector<double> &score)
{
    Bitmap page(page_width, page_height, pitch);
    for (int y = 0; y < page.height; ++y)
        for (int x = 0; x < page.width; ++x)
            page.scanline(y)[x] = 1000 * sample(y * page_width + x) + ((x + y / 90) % 50 == 0) * 3000;
    const long count = score.size();
    for (long s = 0; s < count; ++s)
        score[s] = contrast(page, (2 * s - count) * 2000 / count); // HOT
}

KERNEL void before(std::vector<double> &score)
{
    score_slopes(power_of_two(page_width), score); // HOT
}

KERNEL void after(std::vector<double> &score)
{
    score_slopes(power_of_two(page_width) + 32, score);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<double> score(opt.n);
    double start = now();
    (opt.after ? after : before)(score);
    double seconds = now() - start;
    report(checksum(score.data(), score.size()), seconds);
    return 0;
}
