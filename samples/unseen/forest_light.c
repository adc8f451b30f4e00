// Traces sunlight down through the leaf layers of a forest and records what each voxel absorbs.
// Each ray visits every layer for one value; interchange the loops to finish a layer at a time.
#include "../kernels/harness.h"

enum { LAYERS = 96 };

typedef struct {
    long rows, columns;
    double ***leaf, ***absorbed; // [layer][row][column]
} Stand;

static double ***new_volume(long rows, long columns)
{
    double *cells = new_samples(LAYERS * rows * columns);
    double ***volume = allocate(LAYERS, sizeof *volume);
    for (long z = 0; z < LAYERS; z++) {
        volume[z] = allocate(rows, sizeof **volume);
        for (long y = 0; y < rows; y++)
            volume[z][y] = cells + (z * rows + y) * columns;
    }
    return volume;
}

static double intercepted(double leaf_area)
{
    return 0.04 * leaf_area * (1 - 0.02 * leaf_area);
}

static double trace_ray(Stand *stand, long y, long x, double beam)
{
    for (long z = LAYERS - 1; z >= 0; z--) {
        double caught = beam * intercepted(stand->leaf[z][y][x]); // HOT
        stand->absorbed[z][y][x] += caught; // HOT
        beam -= caught;
    }
    return beam;
}

KERNEL void before(Stand *stand, double *light)
{
    for (long y = 0; y < stand->rows; y++)
        for (long x = 0; x < stand->columns; x++)
            light[y * stand->columns + x] = trace_ray(stand, y, x, light[y * stand->columns + x]);
}

KERNEL void after(Stand *stand, double *light)
{
    for (long z = LAYERS - 1; z >= 0; z--)
        for (long y = 0; y < stand->rows; y++)
            for (long x = 0; x < stand->columns; x++) {
                double caught = light[y * stand->columns + x] * intercepted(stand->leaf[z][y][x]);
                stand->absorbed[z][y][x] += caught;
                light[y * stand->columns + x] -= caught;
            }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Stand stand = {n, n, new_volume(n, n), new_volume(n, n)};
    double *light = new_samples(n * n);
    double start = now();
    (opt.after ? after : before)(&stand, light);
    double seconds = now() - start;
    report(checksum(light, n * n) + checksum(stand.absorbed[LAYERS / 2][0], n * n), seconds);
    return 0;
}
