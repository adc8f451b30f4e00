// Nudges a weather ensemble towards hourly observations and scores the frost risk of each map cell.
// The members' maps lie a power of two apart, so the values of one cell share a cache set; pad each map.
#include "../kernels/harness.h"

enum { MEMBERS = 40, SIDE = 128, CELLS = SIDE * SIDE };

typedef struct {
    float *values;
    long member_stride;
} Ensemble;

static float *member(const Ensemble *e, int m)
{
    return e->values + m * e->member_stride;
}

// Draws the members of a cell towards an observation, and returns their mean squared distance from 5 degrees.
static float assimilate(const Ensemble *e, int cell, float observed, const float *trust)
{
    float frost = 0;
    for (int m = 0; m < MEMBERS; m++) {
        const float t = member(e, m)[cell] + trust[m] * (observed - member(e, m)[cell]); // HOT
        member(e, m)[cell] = t; // HOT
        frost += (t - 5) * (t - 5);
    }
    return frost / MEMBERS;
}

static void forecast(long member_stride, long hours, double *risk)
{
    Ensemble e = {allocate(MEMBERS * member_stride, sizeof(float)), member_stride};
    float trust[MEMBERS];
    for (int m = 0; m < MEMBERS; m++) {
        trust[m] = 0.02 + 0.1 * sample(m);
        for (int cell = 0; cell < CELLS; cell++)
            member(&e, m)[cell] = 8 * sample(m * CELLS + cell) - 3;
    }
    for (long hour = 0; hour < hours; hour++)
        for (int cell = 0; cell < CELLS; cell++)
            risk[cell] += assimilate(&e, cell, 6 * sample(hour + cell) - 2, trust); // HOT
    free(e.values);
}

KERNEL void before(long hours, double *risk)
{
    forecast(CELLS, hours, risk); // HOT
}

KERNEL void after(long hours, double *risk)
{
    forecast(CELLS + 16, hours, risk);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    double *risk = new_samples(CELLS);
    double start = now();
    (opt.after ? after : before)(opt.n, risk);
    double seconds = now() - start;
    report(checksum(risk, CELLS), seconds);
    return 0;
}
