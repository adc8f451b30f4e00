// Turns a radar's echoes from pulse order to range order, removing each pulse's phase error on the way.
// Either the reads or the writes cross the rows, whichever loop is inside; tile the two loops.
#include "../kernels/harness.h"

enum { PULSE_TILE = 64, GATE_TILE = 8 };

typedef struct {
    float re, im;
} Echo;

typedef struct {
    long rows, columns;
    Echo *data;
} Frame;

static inline Echo *row(const Frame *f, long r)
{
    return f->data + r * f->columns;
}

static void scatter_pulse(Frame *out, long pulse, const Echo *gates, Echo phase, long first, long last)
{
    for (long gate = first; gate < last; gate++) {
        const Echo e = gates[gate];
        const Echo turned = {e.re * phase.re - e.im * phase.im, e.re * phase.im + e.im * phase.re};
        row(out, gate)[pulse] = turned; // HOT
    }
}

KERNEL void before(const Frame *in, const Echo *phase, Frame *out)
{
    for (long pulse = 0; pulse < in->rows; pulse++)
        scatter_pulse(out, pulse, row(in, pulse), phase[pulse], 0, in->columns); // HOT
}

static inline long tile_end(long first, long tile, long count)
{
    return first + tile < count ? first + tile : count;
}

KERNEL void after(const Frame *in, const Echo *phase, Frame *out)
{
    for (long p0 = 0; p0 < in->rows; p0 += PULSE_TILE)
        for (long g0 = 0; g0 < in->columns; g0 += GATE_TILE)
            for (long pulse = p0; pulse < tile_end(p0, PULSE_TILE, in->rows); pulse++)
                scatter_pulse(out, pulse, row(in, pulse), phase[pulse], g0,
                              tile_end(g0, GATE_TILE, in->columns));
}

static Frame new_frame(long rows, long columns)
{
    Frame f = {rows, columns, allocate(rows * columns, sizeof *f.data)};
    for (long i = 0; i < rows * columns; i++)
        f.data[i] = (Echo){sample(i), sample(3 * i + 1)};
    return f;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long pulses = opt.n, gates = 5 * opt.n + 1;
    Frame in = new_frame(pulses, gates), out = new_frame(gates, pulses), phase = new_frame(1, pulses);
    double start = now();
    (opt.after ? after : before)(&in, phase.data, &out);
    double seconds = now() - start;
    double sum = 0;
    for (long i = 0; i < pulses * gates; i++)
        sum += (1 + i % 13) * (double)out.data[i].im;
    report(sum, seconds);
    return 0;
}
