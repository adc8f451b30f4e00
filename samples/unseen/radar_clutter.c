// Cancels ground clutter in a radar by filtering each range gate over a ring of the latest pulses.
// The pulses are a power of two apart, so one gate's taps share a cache set; pad each pulse by a line.
#include "../kernels/harness.h"

enum { TAPS = 32, PULSES = 96 };

typedef struct {
    long gates, pitch, newest;
    float *echo;
} Ring;

static inline float *pulse(const Ring *ring, long age)
{
    return ring->echo + ((ring->newest - age) & (TAPS - 1)) * ring->pitch;
}

static inline void filter(Ring *ring, const float *received, const float *tap, double *power)
{
    ring->newest++;
    memcpy(pulse(ring, 0), received, ring->gates * sizeof *received);
    for (long g = 0; g < ring->gates; g++) {
        float moving = 0;
        // The filter is symmetric, so two pulses share a tap.
        for (long age = 0; age < TAPS / 2; age++)
            moving += tap[age] * (pulse(ring, age)[g] + pulse(ring, TAPS - 1 - age)[g]); // HOT
        power[g] += moving * moving;
    }
}

static inline void dwell(long gates, long pitch, const float *received, const float *tap, double *power)
{
    Ring ring = {gates, pitch, 0, allocate(TAPS * pitch, sizeof(float))};
    for (long p = 0; p < PULSES; p++)
        filter(&ring, received + p, tap, power); // HOT
    free(ring.echo);
}

KERNEL void before(long gates, const float *received, const float *tap, double *power)
{
    dwell(gates, gates, received, tap, power); // HOT
}

KERNEL void after(long gates, const float *received, const float *tap, double *power)
{
    dwell(gates, gates + 16, received, tap, power);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    float tap[TAPS / 2], *received = allocate(n + PULSES, sizeof *received);
    for (long k = 0; k < TAPS / 2; k++)
        tap[k] = sample(k + 1) - 0.5;
    for (long g = 0; g < n + PULSES; g++)
        received[g] = sample(g);
    double *power = allocate(n, sizeof *power);
    double start = now();
    (opt.after ? after : before)(n, received, tap, power);
    double seconds = now() - start;
    report(checksum(power, n), seconds);
    return 0;
}
