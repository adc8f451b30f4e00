// Matches each pixel of a 48-band image tile against the spectrum of an ore, by spectral angle.
// The bands lie a power of two apart and share a cache set; pad each band by one line.
#include "../kernels/harness.h"

enum { BANDS = 48 };

typedef struct { float *data; long pixels, pitch; } Cube;

static inline double match(const Cube *cube, long pixel, const float *ore)
{
    const float *p = cube->data + pixel;
    float dot = 0, energy = 1e-6f;
    for (int band = 0; band < BANDS; band++, p += cube->pitch) {
        float radiance = *p; // HOT
        dot += radiance * ore[band];
        energy += radiance * radiance;
    }
    return dot * dot / energy;
}

KERNEL void before(const Cube *cube, const float *ore, double *best)
{
    for (long pixel = 0; pixel < cube->pixels; pixel++) {
        double score = match(cube, pixel, ore); // HOT
        best[pixel] = score > best[pixel] ? score : best[pixel];
    }
}

KERNEL void after(const Cube *padded, const float *ore, double *best)
{
    for (long pixel = 0; pixel < padded->pixels; pixel++) {
        double score = match(padded, pixel, ore);
        best[pixel] = score > best[pixel] ? score : best[pixel];
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n, pitch = opt.after ? n + 16 : n;
    Cube cube = {allocate(BANDS * pitch, sizeof(float)), n, pitch};
    for (long band = 0; band < BANDS; band++)
        for (long pixel = 0; pixel < n; pixel++)
            cube.data[band * pitch + pixel] = sample(band * 7919 + pixel);
    double *best = allocate(n, sizeof *best);
    double start = now();
    for (int mineral = 0; mineral < 24; mineral++) {
        float ore[BANDS];
        for (int band = 0; band < BANDS; band++)
            ore[band] = sample(mineral * BANDS + band);
        (opt.after ? after : before)(&cube, ore, best);
    }
    double seconds = now() - start;
    report(checksum(best, n), seconds);
    return 0;
}
