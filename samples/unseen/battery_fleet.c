// Counts the charge of every cell in a battery store through a schedule of loads.
// The loop uses three fields of a 160-byte record; move them to a record of their own.
#include "../kernels/harness.h"

enum { INTERVALS = 10 };

typedef struct {
    char serial[32];
    double charge, share, per_capacity;
    double resistance[4], capacitance[4];
    double temperature, peak_temperature, cycles;
    int rack, module;
    long installed;
} Cell;

typedef struct {
    double charge, share, per_capacity;
} CellState;

static inline double within_limits(double charge)
{
    return charge < 0 ? 0 : charge > 1 ? 1 : charge;
}

KERNEL void before(Cell *cells, long count, const double *load)
{
    for (int t = 0; t < INTERVALS; t++) {
        const double drawn = load[t] > 0 ? load[t] : 0.97 * load[t];
        for (long c = 0; c < count; c++)
            cells[c].charge = within_limits(cells[c].charge - drawn * cells[c].share * cells[c].per_capacity); // HOT
    }
}

KERNEL void after(CellState *cells, long count, const double *load)
{
    for (int t = 0; t < INTERVALS; t++) {
        const double drawn = load[t] > 0 ? load[t] : 0.97 * load[t];
        for (long c = 0; c < count; c++)
            cells[c].charge = within_limits(cells[c].charge - drawn * cells[c].share * cells[c].per_capacity);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Cell *cells = allocate(opt.n, sizeof *cells);
    CellState *states = allocate(opt.n, sizeof *states);
    double load[INTERVALS], *charge = allocate(opt.n, sizeof *charge);
    for (int t = 0; t < INTERVALS; t++)
        load[t] = 4 * (sample(t) - 0.4);
    for (long c = 0; c < opt.n; c++) {
        states[c] = (CellState){0.4 + 0.2 * sample(c), 0.9 + 0.2 * sample(c + 3), 1 / (95 + 10 * sample(c + 8))};
        cells[c].charge = states[c].charge;
        cells[c].share = states[c].share;
        cells[c].per_capacity = states[c].per_capacity;
    }
    double start = now();
    if (opt.after)
        after(states, opt.n, load);
    else
        before(cells, opt.n, load);
    double seconds = now() - start;
    for (long c = 0; c < opt.n; c++)
        charge[c] = opt.after ? states[c].charge : cells[c].charge;
    report(checksum(charge, opt.n), seconds);
    return 0;
}
