// Sums the energy that each mirror of a solar tower sends to the receiver over a season.
// The tables have one row for each hour but are read mirror by mirror; interchange the loops.
#include "../kernels/harness.h"

typedef struct {
    int hours, mirrors;
    double *irradiance; // kW per square metre, by hour
    double *range;      // km to the tower, by mirror
    double *cosine;     // by hour and mirror
    double *shaded;     // by hour and mirror
} Plant;

static const double MIRROR_AREA = 115, REFLECTIVITY = 0.93, CUT_IN = 0.04;

static double transmittance(double km)
{
    return 0.99321 - km * (0.1176 - 0.0197 * km);
}

static double lit_fraction(const Plant *p, int hour, int mirror)
{
    size_t at = (size_t)hour * p->mirrors + mirror;
    return p->cosine[at] * (1 - 0.2 * p->shaded[at]); // HOT
}

KERNEL void before(const Plant *p, double *energy)
{
    for (int m = 0; m < p->mirrors; m++) {
        double collected = 0;
        for (int h = 0; h < p->hours; h++) {
            if (p->irradiance[h] < CUT_IN)
                continue;
            collected += p->irradiance[h] * lit_fraction(p, h, m); // HOT
        }
        energy[m] = collected * MIRROR_AREA * REFLECTIVITY * transmittance(p->range[m]);
    }
}

KERNEL void after(const Plant *p, double *energy)
{
    for (int m = 0; m < p->mirrors; m++)
        energy[m] = 0;
    for (int h = 0; h < p->hours; h++) {
        if (p->irradiance[h] < CUT_IN)
            continue;
        for (int m = 0; m < p->mirrors; m++)
            energy[m] += p->irradiance[h] * lit_fraction(p, h, m);
    }
    for (int m = 0; m < p->mirrors; m++)
        energy[m] = energy[m] * MIRROR_AREA * REFLECTIVITY * transmittance(p->range[m]);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Plant plant = {n, n, new_samples(n), new_samples(n), new_samples(n * n), new_samples(n * n)};
    double *energy = allocate(n, sizeof *energy);
    double start = now();
    (opt.after ? after : before)(&plant, energy);
    double seconds = now() - start;
    report(checksum(energy, n), seconds);
    return 0;
}
