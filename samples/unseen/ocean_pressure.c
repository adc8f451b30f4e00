// Integrates the hydrostatic pressure of an ocean model from the surface down to the sea floor.
// Each water column is walked across whole levels; make the level the outer loop.
#include "../kernels/harness.h"

#define AT(g, i, j, k) (((k) * (g)->ny + (j)) * (g)->nx + (i))

enum { LEVELS = 60 };
static const double GRAVITY = 9.81, RHO0 = 1026;

typedef struct {
    long nx, ny, nz;
    int *wet_levels;
    double dz[LEVELS];
} Grid;

typedef struct {
    double *temp, *salt, *height, *pressure;
} State;

static inline double density(double temp, double salt)
{
    return RHO0 * (1 - 2e-4 * (temp - 10) + 7.6e-4 * (salt - 35));
}

KERNEL void before(const Grid *g, State *s)
{
    for (long j = 1; j < g->ny - 1; j++) {
        for (long i = 1; i < g->nx - 1; i++) {
            s->pressure[AT(g, i, j, 0)] = RHO0 * GRAVITY * s->height[j * g->nx + i];
            for (long k = 1; k < g->wet_levels[j * g->nx + i]; k++) {
                double rho = density(s->temp[AT(g, i, j, k)], s->salt[AT(g, i, j, k)]); // HOT
                s->pressure[AT(g, i, j, k)] = s->pressure[AT(g, i, j, k - 1)] + GRAVITY * rho * g->dz[k]; // HOT
            }
        }
    }
}

KERNEL void after(const Grid *g, State *s)
{
    for (long j = 1; j < g->ny - 1; j++)
        for (long i = 1; i < g->nx - 1; i++)
            s->pressure[AT(g, i, j, 0)] = RHO0 * GRAVITY * s->height[j * g->nx + i];
    for (long k = 1; k < g->nz; k++) {
        for (long j = 1; j < g->ny - 1; j++) {
            for (long i = 1; i < g->nx - 1; i++) {
                if (k >= g->wet_levels[j * g->nx + i])
                    continue;
                double rho = density(s->temp[AT(g, i, j, k)], s->salt[AT(g, i, j, k)]);
                s->pressure[AT(g, i, j, k)] = s->pressure[AT(g, i, j, k - 1)] + GRAVITY * rho * g->dz[k];
            }
        }
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Grid g = {.nx = opt.n, .ny = opt.n / 2, .nz = LEVELS};
    long surface = g.nx * g.ny, cells = surface * g.nz;
    g.wet_levels = allocate(surface, sizeof *g.wet_levels);
    // A shelf rises along the western edge.
    for (long c = 0; c < surface; c++)
        g.wet_levels[c] = c % g.nx < 20 ? 20 + 2 * (c % g.nx) : LEVELS;
    for (long k = 0; k < g.nz; k++)
        g.dz[k] = 5 + 2.5 * k;
    State s = {new_samples(cells), new_samples(cells), new_samples(surface), new_samples(cells)};
    double start = now();
    (opt.after ? after : before)(&g, &s);
    double seconds = now() - start;
    report(checksum(s.pressure, cells), seconds);
    return 0;
}
