// Tracks a bunch of protons through one cell of an accelerator: drift, quadrupole, drift, cavity.
// Each element streams the whole bunch from memory again; fuse the loops of the four calls.
#include "../kernels/harness.h"

typedef struct {
    double x, px, y, py, lag, delta, charge, turns;
} Proton;

typedef struct {
    double gap, gradient, voltage;
} Cell;

static inline void drift(Proton *p, double length)
{
    p->x += length * p->px; // HOT
    p->y += length * p->py; // HOT
}

static inline void focus(Proton *p, double gradient)
{
    p->px -= gradient * p->x; // HOT
    p->py += gradient * p->y; // HOT
}

static inline void accelerate(Proton *p, double voltage)
{
    p->delta -= voltage * p->charge * p->lag; // HOT
    p->turns += 1; // HOT
}

KERNEL void before_drift(Proton *bunch, long count, double length)
{
    for (long i = 0; i < count; i++)
        drift(&bunch[i], length); // HOT
}

KERNEL void before_quadrupole(Proton *bunch, long count, double gradient)
{
    for (long i = 0; i < count; i++)
        focus(&bunch[i], gradient); // HOT
}

KERNEL void before_cavity(Proton *bunch, long count, double voltage)
{
    for (long i = 0; i < count; i++)
        accelerate(&bunch[i], voltage); // HOT
}

KERNEL void before(Proton *bunch, long count, Cell cell)
{
    before_drift(bunch, count, cell.gap);
    before_quadrupole(bunch, count, cell.gradient);
    before_drift(bunch, count, 0.5 * cell.gap);
    before_cavity(bunch, count, cell.voltage);
}

KERNEL void after(Proton *bunch, long count, Cell cell)
{
    for (long i = 0; i < count; i++) {
        drift(&bunch[i], cell.gap);
        focus(&bunch[i], cell.gradient);
        drift(&bunch[i], 0.5 * cell.gap);
        accelerate(&bunch[i], cell.voltage);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Proton *bunch = allocate(n, sizeof *bunch);
    for (long i = 0; i < n; i++)
        bunch[i] = (Proton){sample(i), sample(3 * i), sample(5 * i), sample(7 * i), sample(9 * i), 0, 1, 0};
    double start = now();
    (opt.after ? after : before)(bunch, n, (Cell){1.2, 0.3, 0.05});
    double seconds = now() - start;
    double sum = 0;
    for (long i = 0; i < n; i++)
        sum += (1 + (i & 15)) * (bunch[i].x + bunch[i].y + bunch[i].delta);
    report(sum, seconds);
    return 0;
}
