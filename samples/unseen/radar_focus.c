// Removes the platform's motion from radar echoes and regroups them by range gate for azimuth focusing.
// Echoes are read along a pulse but stored along a gate; tile both loops.
#include "../kernels/harness.h"

enum { BLOCK = 32, GUARD = 4 };

typedef struct {
    float re, im;
} Iq;

typedef struct {
    int pulses, gates;
    Iq *echo;    // pulses by gates
    Iq *motion;  // one phase correction for each pulse
    float *gain; // one spreading loss for each gate
} Burst;

static inline Iq corrected(Iq z, Iq phase, float gain)
{
    return (Iq){gain * (z.re * phase.re - z.im * phase.im), gain * (z.re * phase.im + z.im * phase.re)};
}

static inline int smaller(int a, int b)
{
    return a < b ? a : b;
}

// The first gates are blanked while the transmitter is on.
KERNEL void before(const Burst *burst, Iq *lines)
{
    const long pulses = burst->pulses, gates = burst->gates;
    for (int p = 0; p < pulses; p++) {
        const Iq phase = burst->motion[p];
        for (int g = GUARD; g < gates; g++)
            lines[g * pulses + p] = corrected(burst->echo[p * gates + g], phase, burst->gain[g]); // HOT
    }
}

KERNEL void after(const Burst *burst, Iq *lines)
{
    const long pulses = burst->pulses, gates = burst->gates;
    for (int p0 = 0; p0 < pulses; p0 += BLOCK)
        for (int g0 = GUARD; g0 < gates; g0 += BLOCK)
            for (int g = g0; g < smaller(g0 + BLOCK, gates); g++)
                for (int p = p0; p < smaller(p0 + BLOCK, pulses); p++)
                    lines[g * pulses + p] = corrected(burst->echo[p * gates + g], burst->motion[p], burst->gain[g]);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Burst burst = {n, n, allocate(n * n, sizeof(Iq)), allocate(n, sizeof(Iq)), allocate(n, sizeof(float))};
    Iq *lines = allocate(n * n, sizeof *lines);
    for (long i = 0; i < n * n; i++) {
        burst.echo[i] = (Iq){sample(i) - 0.5, sample(3 * i) - 0.5};
        lines[i] = (Iq){1e-3f, 0};
    }
    for (long i = 0; i < n; i++) {
        const double t = sample(i);
        burst.motion[i] = (Iq){(1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)};
        burst.gain[i] = 1 + (float)i / n;
    }
    double start = now();
    (opt.after ? after : before)(&burst, lines);
    double seconds = now() - start, sum = 0;
    for (long i = 0; i < n * n; i++)
        sum += (1 + i % 13) * (lines[i].re * lines[i].re + 2.0 * lines[i].im * lines[i].im);
    report(sum, seconds);
    return 0;
}
