// Passes a solvent through a cascade of leaching columns; what leaves one column feeds the next.
// Distributing the nest to turn it is tempting but illegal: a feed needs the whole of the column before.
#include "../kernels/harness.h"

typedef struct {
    long trays, columns;
    double *ore; // by tray, then by column
} Plant;

static inline double exchange(const Plant *p, long tray, long column, double solvent)
{
    double *ore = &p->ore[tray * p->columns + column];
    const double dissolved = 0.0005 * (*ore - solvent); // HOT
    *ore -= dissolved; // HOT
    return solvent + dissolved;
}

KERNEL void before(const Plant *p, double *solvent)
{
    for (long c = 0; c < p->columns; c++) {
        solvent[c + 1] = 0.9 * solvent[c];
        for (long tray = 0; tray < p->trays; tray++)
            solvent[c + 1] = exchange(p, tray, c, solvent[c + 1]); // HOT
    }
}

KERNEL void after(const Plant *p, double *solvent)
{
    for (long c = 0; c < p->columns; c++)
        solvent[c + 1] = 0.9 * solvent[c];
    for (long tray = 0; tray < p->trays; tray++)
        for (long c = 0; c < p->columns; c++)
            solvent[c + 1] = exchange(p, tray, c, solvent[c + 1]);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Plant plant = {3 * n, n, new_samples(3 * n * n)};
    double *solvent = allocate(n + 1, sizeof *solvent);
    double start = now();
    (opt.after ? after : before)(&plant, solvent);
    double seconds = now() - start;
    report(checksum(solvent, n + 1) + checksum(plant.ore, n), seconds);
    return 0;
}
