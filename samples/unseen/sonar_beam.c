// Sums 48 hydrophone channels into one sonar beam, ping after ping.
// Channels lie a power of two apart and share one cache set; pad each channel by a line.
#include "../kernels/harness.h"

enum { MICS = 48, PAD = 8 };

static inline double tap(const double *bank, long pitch, int mic, long t)
{
    return bank[mic * pitch + t]; // HOT
}

KERNEL void before(const double *bank, const double *gain, double *beam, long n)
{
    for (long t = 0; t < n; t++) {
        double sum = 0;
        for (int m = 0; m < MICS; m++)
            sum += gain[m] * tap(bank, n, m, t); // HOT
        beam[t] = 0.5 * beam[t] + sum;
    }
}

KERNEL void after(const double *bank, const double *gain, double *beam, long n)
{
    for (long t = 0; t < n; t++) {
        double sum = 0;
        for (int m = 0; m < MICS; m++)
            sum += gain[m] * tap(bank, n + PAD, m, t);
        beam[t] = 0.5 * beam[t] + sum;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    long pitch = opt.after ? n + PAD : n;
    double *bank = allocate(MICS * pitch, sizeof *bank);
    double *gain = new_samples(MICS), *beam = new_samples(n);
    for (int m = 0; m < MICS; m++)
        for (long t = 0; t < n; t++) bank[m * pitch + t] = sample(m * n + t);
    double start = now();
    for (int step = 0; step < 120; step++)
        (opt.after ? after : before)(bank, gain, beam, n);
    double seconds = now() - start;
    report(checksum(beam, n), seconds);
    return 0;
}
