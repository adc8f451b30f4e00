// Cools the steel around a weld for one time step and updates its phases and stress.
// Four passes each stream the same large fields; fuse them.
#include "../kernels/harness.h"

typedef struct {
    double ambient, cooling, rate, latent, stiffness, expansion, swelling;
} Steel;

typedef struct {
    long cells;
    double *temperature, *austenite, *formed, *stress;
} Seam;

static inline double transformed(const Steel *s, double temperature, double austenite)
{
    return s->rate * austenite * (1000 - temperature);
}

static inline double stress_change(const Steel *s, double temperature, double formed)
{
    return s->stiffness * (s->expansion * (temperature - s->ambient) - s->swelling * formed);
}

KERNEL void before(Steel s, Seam seam)
{
    double *t = seam.temperature;
    for (long c = 0; c < seam.cells; c++)
        seam.formed[c] = transformed(&s, t[c], seam.austenite[c]); // HOT
    for (long c = 0; c < seam.cells; c++)
        seam.austenite[c] -= seam.formed[c]; // HOT
    for (long c = 0; c < seam.cells; c++)
        t[c] += s.latent * seam.formed[c] - s.cooling * (t[c] - s.ambient); // HOT
    for (long c = 0; c < seam.cells; c++)
        seam.stress[c] += stress_change(&s, t[c], seam.formed[c]); // HOT
}

KERNEL void after(Steel s, Seam seam)
{
    double *t = seam.temperature;
    for (long c = 0; c < seam.cells; c++) {
        const double formed = transformed(&s, t[c], seam.austenite[c]);
        seam.formed[c] = formed;
        seam.austenite[c] -= formed;
        t[c] += s.latent * formed - s.cooling * (t[c] - s.ambient);
        seam.stress[c] += stress_change(&s, t[c], formed);
    }
}

static double *new_field(long cells, double low, double high)
{
    double *field = allocate(cells, sizeof *field);
    for (long c = 0; c < cells; c++)
        field[c] = low + (high - low) * sample(c);
    return field;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const Steel steel = {293, 0.02, 1e-4, 90, 210e3, 2.4e-7, 4e-3};
    Seam seam = {n, new_field(n, 600, 990), new_field(n, 0.4, 1), new_field(n, 0, 0.01), new_field(n, -5, 5)};
    double start = now();
    (opt.after ? after : before)(steel, seam);
    double seconds = now() - start;
    report(checksum(seam.stress, n) + checksum(seam.austenite, n), seconds);
    return 0;
}
