// Steers a line of hydrophones to several bearings by delay and sum, and finds the power of each beam.
// Channels of 4096 samples put all the taps of one sum in a few cache sets; pad the channels.
#include "../kernels/harness.h"

enum { CHANNELS = 64, BLOCK = 4096, PADDING = 16, BEAMS = 3, MAX_DELAY = 16 };

typedef struct {
    const float *tap[CHANNELS];
} Beam;

static void steer(Beam *beam, const float *block, long pitch, int bearing)
{
    for (int c = 0; c < CHANNELS; c++)
        beam->tap[c] = block + c * pitch + c * bearing * MAX_DELAY / (CHANNELS * BEAMS);
}

static double beam_power(const Beam *beam)
{
    double power = 0;
    for (int t = 0; t < BLOCK - MAX_DELAY; t++) {
        float fore = 0, aft = 0;
        for (int c = 0; c < CHANNELS / 2; c++) {
            fore += beam->tap[c][t]; // HOT
            aft += beam->tap[c + CHANNELS / 2][t]; // HOT
        }
        power += (fore + aft) * (fore + aft);
    }
    return power;
}

static inline void listen(long blocks, long pitch, const float *stream, double *power)
{
    float *block = allocate(CHANNELS * pitch, sizeof *block);
    for (long b = 0; b < blocks; b++) {
        for (int c = 0; c < CHANNELS; c++)
            memcpy(block + c * pitch, stream + b * BLOCK + c, BLOCK * sizeof *block);
        for (int bearing = 0; bearing < BEAMS; bearing++) {
            Beam beam;
            steer(&beam, block, pitch, bearing);
            power[b * BEAMS + bearing] = beam_power(&beam); // HOT
        }
    }
    free(block);
}

KERNEL void before(long blocks, const float *stream, double *power)
{
    listen(blocks, BLOCK, stream, power); // HOT
}

KERNEL void after(long blocks, const float *stream, double *power)
{
    listen(blocks, BLOCK + PADDING, stream, power);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n, length = n * BLOCK + CHANNELS;
    float *stream = allocate(length, sizeof *stream);
    for (long i = 0; i < length; i++)
        stream[i] = sample(i) - 0.5;
    double *power = allocate(n * BEAMS, sizeof *power);
    double start = now();
    (opt.after ? after : before)(n, stream, power);
    double seconds = now() - start;
    report(checksum(power, n * BEAMS), seconds);
    return 0;
}
