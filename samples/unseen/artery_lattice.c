// Carries a drug through an artery with a lattice Boltzmann scheme of 19 velocities on a periodic box.
// The populations are a power of two apart, so those of a site share a cache set; pad each population.
#include "../kernels/harness.h"

enum { Q = 19, WIDTH = 32, STEPS = 24 };

static const int VELOCITY[Q][3] = {
    {0, 0, 0},  {1, 0, 0},   {-1, 0, 0}, {0, 1, 0},  {0, -1, 0},  {0, 0, 1}, {0, 0, -1},
    {1, 1, 0},  {-1, -1, 0}, {1, -1, 0}, {-1, 1, 0}, {1, 0, 1},   {-1, 0, -1},
    {1, 0, -1}, {-1, 0, 1},  {0, 1, 1},  {0, -1, -1}, {0, 1, -1}, {0, -1, 1},
};

typedef struct {
    long sites, spacing;
    long shift[Q];
    double share[Q];
    double *f, *next;
} Lattice;

static inline void collide_and_stream(Lattice *lat, double omega)
{
    const long spacing = lat->spacing, wrap = lat->sites - 1;
    for (long s = 0; s < lat->sites; s++) {
        double drug = 0;
        for (int q = 0; q < Q; q++)
            drug += lat->f[q * spacing + s]; // HOT
        for (int q = 0; q < Q; q++) {
            double f = lat->f[q * spacing + s]; // HOT
            lat->next[q * spacing + ((s + lat->shift[q]) & wrap)] = f + omega * (lat->share[q] * drug - f); // HOT
        }
    }
    double *old = lat->f;
    lat->f = lat->next;
    lat->next = old;
}

KERNEL void before(Lattice *lat)
{
    for (int step = 0; step < STEPS; step++)
        collide_and_stream(lat, 1.2); // HOT
}

KERNEL void after(Lattice *padded)
{
    for (int step = 0; step < STEPS; step++)
        collide_and_stream(padded, 1.2);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    // The length is rounded up to a power of two, so that a mask wraps the box.
    long length = 16;
    while (length < opt.n)
        length *= 2;
    Lattice lat = {.sites = length * WIDTH * WIDTH};
    lat.spacing = lat.sites + (opt.after ? 8 : 0);
    lat.f = allocate(Q * lat.spacing, sizeof *lat.f);
    lat.next = new_samples(Q * lat.spacing);
    for (int q = 0; q < Q; q++) {
        const int *c = VELOCITY[q];
        double weight = q == 0 ? 1 / 3.0 : q < 7 ? 1 / 18.0 : 1 / 36.0;
        lat.shift[q] = (c[2] * WIDTH + c[1]) * WIDTH + c[0];
        lat.share[q] = weight * (1 + 3 * 0.05 * c[2]);
        for (long s = 0; s < lat.sites; s++)
            lat.f[q * lat.spacing + s] = weight * sample(s);
    }
    double start = now();
    (opt.after ? after : before)(&lat);
    double seconds = now() - start, sum = 0;
    for (int q = 0; q < Q; q++)
        sum += checksum(lat.f + q * lat.spacing, lat.sites);
    report(sum, seconds);
    return 0;
}
