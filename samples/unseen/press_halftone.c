// Turns a grey page into dots for a printing press by error diffusion, one column after another.
// Going by rows is tempting but illegal: a pixel hands error to the row above it in the next column.
#include "../kernels/harness.h"

typedef struct {
    int width, height;
    float *ink;
    unsigned char *dots;
} Page;

static inline float *pixel(const Page *page, int x, int y)
{
    return page->ink + (long)y * page->width + x;
}

static inline void place_dot(Page *page, int x, int y, float gain)
{
    float wanted = *pixel(page, x, y); // HOT
    bool dot = wanted > 0.5f;
    float error = wanted - dot * gain;
    page->dots[(long)y * page->width + x] = dot; // HOT
    *pixel(page, x, y + 1) += 0.5f * error; // HOT
    *pixel(page, x + 1, y - 1) += 0.25f * error; // HOT
    *pixel(page, x + 1, y) += 0.25f * error; // HOT
}

// The margin takes error but is not printed.
KERNEL void before(Page *page, float gain)
{
    for (int x = 1; x < page->width - 1; x++)
        for (int y = 1; y < page->height - 1; y++)
            place_dot(page, x, y, gain); // HOT
}

KERNEL void after(Page *page, float gain)
{
    for (int y = 1; y < page->height - 1; y++)
        for (int x = 1; x < page->width - 1; x++)
            place_dot(page, x, y, gain);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Page page = {.width = opt.n, .height = opt.n * 7 / 5};
    long pixels = (long)page.width * page.height;
    page.ink = allocate(pixels, sizeof *page.ink);
    page.dots = allocate(pixels, sizeof *page.dots);
    for (long i = 0; i < pixels; i++)
        page.ink[i] = 0.1 + 0.5 * sample(i);
    double start = now();
    (opt.after ? after : before)(&page, 1.1f);
    double seconds = now() - start, sum = 0;
    for (long i = 0; i < pixels; i++)
        sum += (1 + (i & 15)) * page.dots[i];
    report(sum, seconds);
    return 0;
}
