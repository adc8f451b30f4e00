// Dries a board in a kiln, with implicit diffusion of moisture through its thickness.
// Rows are 4 KiB apart, so the line that is being solved falls into one cache set; pad the rows.
#include "../kernels/harness.h"

enum { DEPTH = 192, WIDTH = 512, PAD = 8 };

static double moisture[DEPTH][WIDTH], padded_moisture[DEPTH][WIDTH + PAD];

// The factors of the tridiagonal matrix, which is the same for every line.
static double lower[DEPTH], upper[DEPTH], pivot[DEPTH];

static void factor(double fourier, double biot)
{
    for (int z = 0; z < DEPTH; z++) {
        const bool face = z == 0 || z == DEPTH - 1;
        double diagonal = 1 + fourier * (face ? 1 + biot : 2);
        if (z > 0)
            diagonal -= fourier * upper[z - 1];
        pivot[z] = 1 / diagonal;
        lower[z] = upper[z] = fourier / diagonal;
    }
}

KERNEL void before(int steps, double inflow)
{
    for (int step = 0; step < steps; step++)
        for (int x = 0; x < WIDTH; x++) {
            moisture[0][x] = (moisture[0][x] + inflow) * pivot[0];
            moisture[DEPTH - 1][x] += inflow;
            for (int z = 1; z < DEPTH; z++)
                moisture[z][x] = moisture[z][x] * pivot[z] + lower[z] * moisture[z - 1][x]; // HOT
            for (int z = DEPTH - 2; z >= 0; z--)
                moisture[z][x] += upper[z] * moisture[z + 1][x]; // HOT
        }
}

KERNEL void after(int steps, double inflow)
{
    for (int step = 0; step < steps; step++)
        for (int x = 0; x < WIDTH; x++) {
            padded_moisture[0][x] = (padded_moisture[0][x] + inflow) * pivot[0];
            padded_moisture[DEPTH - 1][x] += inflow;
            for (int z = 1; z < DEPTH; z++)
                padded_moisture[z][x] = padded_moisture[z][x] * pivot[z] + lower[z] * padded_moisture[z - 1][x];
            for (int z = DEPTH - 2; z >= 0; z--)
                padded_moisture[z][x] += upper[z] * padded_moisture[z + 1][x];
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const double fourier = 0.8, biot = 0.3, equilibrium = 0.08;
    factor(fourier, biot);
    for (int z = 0; z < DEPTH; z++) {
        double *row = opt.after ? padded_moisture[z] : moisture[z];
        for (int x = 0; x < WIDTH; x++)
            row[x] = 0.5 + 0.2 * sample(z * WIDTH + x);
    }
    double start = now();
    (opt.after ? after : before)(opt.n, fourier * biot * equilibrium);
    double seconds = now() - start, sum = 0;
    for (int z = 0; z < DEPTH; z++)
        sum += checksum(opt.after ? padded_moisture[z] : moisture[z], WIDTH);
    report(sum, seconds);
    return 0;
}
