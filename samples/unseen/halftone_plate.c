// Screens a grey image for a printing plate by error diffusion, in the direction of the engraver's passes.
// Interchange is tempting but illegal: a dot hands part of its error to the row above in the next column.
#include "../kernels/harness.h"

typedef struct {
    int width, height;
    double *tone;
} Plate;

static inline double *dot(const Plate *plate, int x, int y)
{
    return plate->tone + (size_t)y * plate->width + x;
}

// Rounds a dot to ink or no ink and returns what was lost.
static inline double quantize(double *tone)
{
    const double wanted = *tone; // HOT
    *tone = wanted >= 0.5;
    return wanted - *tone;
}

KERNEL void before(Plate *plate)
{
    for (int x = 0; x < plate->width - 1; x++)
        for (int y = 1; y < plate->height - 1; y++) {
            const double error = quantize(dot(plate, x, y));
            *dot(plate, x, y + 1) += 0.5 * error; // HOT
            *dot(plate, x + 1, y - 1) += 0.25 * error; // HOT
            *dot(plate, x + 1, y) += 0.25 * error; // HOT
        }
}

KERNEL void after(Plate *plate)
{
    for (int y = 1; y < plate->height - 1; y++)
        for (int x = 0; x < plate->width - 1; x++) {
            const double error = quantize(dot(plate, x, y));
            *dot(plate, x, y + 1) += 0.5 * error;
            *dot(plate, x + 1, y - 1) += 0.25 * error;
            *dot(plate, x + 1, y) += 0.25 * error;
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Plate plate = {.width = opt.n + opt.n / 4, .height = opt.n};
    const long dots = (long)plate.width * plate.height;
    plate.tone = new_samples(dots);
    double start = now();
    (opt.after ? after : before)(&plate);
    double seconds = now() - start;
    report(checksum(plate.tone, dots), seconds);
    free(plate.tone);
    return 0;
}
