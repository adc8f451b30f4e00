// Advances the charge, polarisation, temperature and wear of every cell in a grid battery by one step.
// Four routines each stream all the cells from memory for a few operations; fuse their loops.
#include "../kernels/harness.h"

typedef struct {
    double current, charge, per_capacity, polarisation, resistance, temperature, coolant, wear;
} Cell;

static inline void count_charge(Cell *c, double dt)
{
    c->charge -= dt * c->current * c->per_capacity; // HOT
}

static inline void relax(Cell *c, double dt)
{
    c->polarisation += 0.05 * dt * (c->current * c->resistance - c->polarisation); // HOT
}

static inline void warm(Cell *c, double dt)
{
    c->temperature += dt * (c->current * c->polarisation - 0.02 * (c->temperature - c->coolant)); // HOT
}

static inline void age(Cell *c, double dt)
{
    c->wear += 1e-3 * dt * c->temperature * c->charge; // HOT
}

static void update_charges(Cell *cells, long count, double dt)
{
    for (long i = 0; i < count; i++)
        count_charge(&cells[i], dt); // HOT
}

static void update_circuits(Cell *cells, long count, double dt)
{
    for (long i = 0; i < count; i++)
        relax(&cells[i], dt); // HOT
}

static void update_temperatures(Cell *cells, long count, double dt)
{
    for (Cell *c = cells; c < cells + count; c++)
        warm(c, dt); // HOT
}

static void update_wear(Cell *cells, long count, double dt)
{
    for (Cell *c = cells; c < cells + count; c++)
        age(c, dt); // HOT
}

KERNEL void before(Cell *cells, long count, double dt)
{
    update_charges(cells, count, dt); // HOT
    update_circuits(cells, count, dt); // HOT
    update_temperatures(cells, count, dt); // HOT
    update_wear(cells, count, dt); // HOT
}

KERNEL void after(Cell *cells, long count, double dt)
{
    for (long i = 0; i < count; i++) {
        count_charge(&cells[i], dt);
        relax(&cells[i], dt);
        warm(&cells[i], dt);
        age(&cells[i], dt);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Cell *cells = allocate(opt.n, sizeof *cells);
    for (long i = 0; i < opt.n; i++) {
        const double s = sample(i), t = sample(3 * i + 1);
        cells[i] = (Cell){2 * s, 0.5 + 0.4 * t, 0.01, 0.1 * t, 0.03 + 0.01 * s, 20 + 9 * t, 18, 0};
    }
    double start = now();
    (opt.after ? after : before)(cells, opt.n, 0.5);
    double seconds = now() - start;
    double sum = 0;
    for (long i = 0; i < opt.n; i++)
        sum += (1 + (i & 15)) * cells[i].wear;
    report(sum, seconds);
    return 0;
}
