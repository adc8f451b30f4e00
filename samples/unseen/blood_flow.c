// Estimates the power of the blood's echo at each depth of an ultrasound line, with the tissue's echo removed.
// The pulses are 8 KiB apart, so the samples of one depth share a cache set; pad the rows.
#include "../kernels/harness.h"

enum { PULSES = 48, GATES = 2048, PAD = 16 };

static float echo[PULSES][GATES], padded_echo[PULSES][GATES + PAD];
static float ramp[PULSES];

// A straight line of zero mean and unit length, for the slow drift of the vessel wall.
static void make_ramp(void)
{
    const float length = 95.97f;
    for (int p = 0; p < PULSES; p++)
        ramp[p] = (p - 0.5f * (PULSES - 1)) / length;
}

KERNEL void before(int frames, float persistence, double *power)
{
    for (int frame = 0; frame < frames; frame++)
        for (int g = 0; g < GATES; g++) {
            float mean = 0, drift = 0, residue = 0;
            for (int p = 0; p < PULSES; p++) {
                const float v = echo[p][g]; // HOT
                mean += v;
                drift += v * ramp[p];
            }
            mean /= PULSES;
            for (int p = 0; p < PULSES; p++) {
                const float blood = echo[p][g] - mean - drift * ramp[p]; // HOT
                residue += blood * blood;
            }
            power[g] = persistence * power[g] + (1 - persistence) * residue;
        }
}

KERNEL void after(int frames, float persistence, double *power)
{
    for (int frame = 0; frame < frames; frame++)
        for (int g = 0; g < GATES; g++) {
            float mean = 0, drift = 0, residue = 0;
            for (int p = 0; p < PULSES; p++) {
                const float v = padded_echo[p][g];
                mean += v;
                drift += v * ramp[p];
            }
            mean /= PULSES;
            for (int p = 0; p < PULSES; p++) {
                const float blood = padded_echo[p][g] - mean - drift * ramp[p];
                residue += blood * blood;
            }
            power[g] = persistence * power[g] + (1 - persistence) * residue;
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    make_ramp();
    for (int p = 0; p < PULSES; p++) {
        float *line = opt.after ? padded_echo[p] : echo[p];
        for (int g = 0; g < GATES; g++)
            line[g] = sample(g) + 0.1 * sample((long)p * p * 31 + g);
    }
    double *power = allocate(GATES, sizeof *power);
    double start = now();
    (opt.after ? after : before)(opt.n, 0.7f, power);
    double seconds = now() - start;
    report(checksum(power, GATES), seconds);
    return 0;
}
