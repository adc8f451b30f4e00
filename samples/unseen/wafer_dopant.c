// Diffuses a dopant through a wafer held as a three-level pointer array, with two buffers that swap.
// The innermost loop runs over the first index; interchange the loops into storage order.
#include "../kernels/harness.h"

typedef struct { int nx, ny, nz; float ***now, ***next, *mobility; } Wafer;

static float ***new_volume(int nz, int ny, int nx)
{
    float *cells = allocate((long)nz * ny * nx, sizeof *cells);
    float ***volume = allocate(nz, sizeof *volume);
    for (long i = 0; i < (long)nz * ny * nx; i++)
        cells[i] = sample(i);
    for (long z = 0; z < nz; z++) {
        volume[z] = allocate(ny, sizeof **volume);
        for (long y = 0; y < ny; y++)
            volume[z][y] = cells + (z * ny + y) * nx;
    }
    return volume;
}

static inline void swap_buffers(Wafer *w)
{
    float ***old = w->now;
    w->now = w->next;
    w->next = old;
}

KERNEL void before(Wafer *w, int steps)
{
    while (steps-- > 0) {
        float ***c = w->now;
        for (int x = 1; x < w->nx - 1; x++)
            for (int y = 1; y < w->ny - 1; y++)
                for (int z = 1; z < w->nz - 1; z++) {
                    float lateral = c[z][y][x - 1] + c[z][y][x + 1]; // HOT
                    lateral += c[z][y - 1][x] + c[z][y + 1][x]; // HOT
                    float flux = lateral + c[z - 1][y][x] + c[z + 1][y][x] - 6 * c[z][y][x]; // HOT
                    w->next[z][y][x] = c[z][y][x] + w->mobility[z] * flux; // HOT
                }
        swap_buffers(w);
    }
}

KERNEL void after(Wafer *w, int steps)
{
    while (steps-- > 0) {
        float ***c = w->now;
        for (int z = 1; z < w->nz - 1; z++)
            for (int y = 1; y < w->ny - 1; y++)
                for (int x = 1; x < w->nx - 1; x++) {
                    float lateral = c[z][y][x - 1] + c[z][y][x + 1];
                    lateral += c[z][y - 1][x] + c[z][y + 1][x];
                    float flux = lateral + c[z - 1][y][x] + c[z + 1][y][x] - 6 * c[z][y][x];
                    w->next[z][y][x] = c[z][y][x] + w->mobility[z] * flux;
                }
        swap_buffers(w);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    int n = opt.n;
    Wafer w = {n, n, n, new_volume(n, n, n), new_volume(n, n, n), allocate(n, sizeof(float))};
    for (int z = 0; z < n; z++)
        w.mobility[z] = 0.05 + 0.1 * sample(z);
    double start = now();
    (opt.after ? after : before)(&w, 2);
    double seconds = now() - start, sum = 0;
    for (long i = 0; i < (long)n * n * n; i++)
        sum += (1.0 + (i & 15)) * w.now[0][0][i];
    report(sum, seconds);
    return 0;
}
