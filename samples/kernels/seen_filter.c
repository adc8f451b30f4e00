// Counts the readings whose sensor is flagged in a large table, and sums the rest.
// Problem: a branch on each flag is mispredicted, so the misses come one at a time. Fix: prefetch the flag.
#include "harness.h"

enum { READINGS = 2000000, AHEAD = 16 };

#define TALLY(flag)                                                                                                    \
    if ((flag) & 1)                                                                                                    \
        kept[count++ % 512] += (flag);                                                                                 \
    else                                                                                                               \
        rest += 1 / ((flag) + 1.0)

KERNEL double before(const long *flags, const int *sensor, double *kept)
{
    double rest = 0;
    for (unsigned long i = 0, count = 0; i < READINGS; i++) {
        const long flag = flags[sensor[i]]; // HOT
        TALLY(flag);
    }
    return rest;
}

KERNEL double after(const long *flags, const int *sensor, double *kept)
{
    double rest = 0;
    for (unsigned long i = 0, count = 0; i < READINGS; i++) {
        if (i + AHEAD < READINGS)
            __builtin_prefetch(&flags[sensor[i + AHEAD]]);
        const long flag = flags[sensor[i]];
        TALLY(flag);
    }
    return rest;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    long *flags = allocate(opt.n, sizeof *flags);
    int *sensor = allocate(READINGS, sizeof *sensor);
    double kept[512] = {0}, rest = 0;
    for (long i = 0; i < opt.n; i++)
        flags[i] = 1024 * sample(i);
    unsigned long random = 1;
    for (long i = 0; i < READINGS; i++) {
        random = random * 6364136223846793005ul + 1442695040888963407ul;
        sensor[i] = (random >> 33) % opt.n;
    }
    const double start = now();
    for (int pass = 0; pass < 3; pass++)
        rest += (opt.after ? after : before)(flags, sensor, kept);
    const double seconds = now() - start;
    report(rest + checksum(kept, 512), seconds);
}
