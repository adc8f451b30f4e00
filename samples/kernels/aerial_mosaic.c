// Turns a three-band aerial photograph by a quarter and blends it into a north-up mosaic.
// One image is walked across its rows whichever loop is inside; tile the loops.
#include "../kernels/harness.h"

enum { BANDS = 3, TILE = 32 };

typedef struct {
    long width, height;
    float *data;
} Image;

static Image new_image(long width, long height, long seed)
{
    Image image = {width, height, allocate(width * height * BANDS, sizeof(float))};
    for (long i = 0; i < width * height * BANDS; i++)
        image.data[i] = (float)sample(i + seed);
    return image;
}

static inline float *pixel(const Image *image, long x, long y)
{
    return image->data + (y * image->width + x) * BANDS;
}

static inline void blend(float *to, const float *from, float opacity)
{
    for (int b = 0; b < BANDS; b++)
        to[b] += opacity * (from[b] - to[b]); // HOT
}

KERNEL void before(Image *mosaic, const Image *photo, float opacity)
{
    for (long y = 0; y < mosaic->height; y++)
        for (long x = 0; x < mosaic->width; x++)
            blend(pixel(mosaic, x, y), pixel(photo, y, photo->height - 1 - x), opacity); // HOT
}

KERNEL void after(Image *mosaic, const Image *photo, float opacity)
{
    for (long top = 0; top < mosaic->height; top += TILE)
        for (long left = 0; left < mosaic->width; left += TILE) {
            const long bottom = top + TILE < mosaic->height ? top + TILE : mosaic->height;
            const long right = left + TILE < mosaic->width ? left + TILE : mosaic->width;
            for (long y = top; y < bottom; y++)
                for (long x = left; x < right; x++)
                    blend(pixel(mosaic, x, y), pixel(photo, y, photo->height - 1 - x), opacity);
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n, across = 3 * n / 4;
    Image photo = new_image(n, across, 0), mosaic = new_image(across, n, 7);
    double start = now();
    (opt.after ? after : before)(&mosaic, &photo, 0.6f);
    double seconds = now() - start;
    double sum = 0;
    for (long i = 0; i < n * across; i++)
        sum += (1 + (i & 15)) * (double)mosaic.data[i * BANDS + i % BANDS];
    report(sum, seconds);
    return 0;
}
