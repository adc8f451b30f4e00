// Prices toll passages in arrival order from the level of each account.
// Every lookup misses and the tariff hides the next one from the core; prefetch ahead.
#include "../kernels/harness.h"

typedef struct { double level, limit; } Meter;

static inline double tariff(double level)
{
    double fee = level;
    for (int band = 0; band < 24; band++)
        fee = fee * 0.5 + level * (band + 1);
    return fee;
}

KERNEL void before(const Meter *meter, const int *id, double *fee, long count)
{
    for (long i = 0; i < count; i++) {
        double level = meter[id[i]].level; // HOT
        fee[i] += tariff(level); // HOT
    }
}

KERNEL void after(const Meter *meter, const int *id, double *fee, long count)
{
    for (long i = 0; i < count; i++) {
        if (i + 16 < count) __builtin_prefetch(&meter[id[i + 16]]);
        double level = meter[id[i]].level;
        fee[i] += tariff(level);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Meter *meter = (Meter *)new_samples(8 * n);
    int *id = allocate(n, sizeof *id);
    double *fee = new_samples(n);
    unsigned long state = 1;
    for (long i = 0; i < n; i++) {
        state = state * 6364136223846793005ul + 1442695040888963407ul;
        id[i] = (state >> 33) % (4 * n);
    }
    double start = now();
    for (int step = 0; step < 5; step++)
        (opt.after ? after : before)(meter, id, fee, n);
    double seconds = now() - start;
    report(checksum(fee, n), seconds);
    return 0;
}
