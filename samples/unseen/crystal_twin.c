// Removes the effect of twinning from the measured intensities of a crystal, whose twin law swaps h and l.
// One of the two reflections is a whole section away at each step, in any loop order; tile h and l.
#include "../kernels/harness.h"

enum { TILE = 16 };

typedef struct {
    float intensity, variance;
} Reflection;

typedef struct {
    int nh, nk;
    Reflection *data;
} Lattice;

static inline Reflection *reflection(const Lattice *lat, int h, int k, int l)
{
    return &lat->data[((long)h * lat->nk + k) * lat->nh + l];
}

static inline Reflection unmix(Reflection own, Reflection mate, float fraction)
{
    float a = (1 - fraction) / (1 - 2 * fraction), b = fraction / (1 - 2 * fraction);
    return (Reflection){a * own.intensity - b * mate.intensity, a * a * own.variance + b * b * mate.variance};
}

static inline int smaller(int a, int b)
{
    return a < b ? a : b;
}

KERNEL void before(const Lattice *seen, float fraction, Lattice *single)
{
    for (int k = 0; k < seen->nk; k++)
        for (int h = 0; h < seen->nh; h++)
            for (int l = 0; l < seen->nh; l++) {
                Reflection mate = *reflection(seen, l, seen->nk - 1 - k, h); // HOT
                *reflection(single, h, k, l) = unmix(*reflection(seen, h, k, l), mate, fraction);
            }
}

KERNEL void after(const Lattice *seen, float fraction, Lattice *single)
{
    for (int k = 0; k < seen->nk; k++)
        for (int h0 = 0; h0 < seen->nh; h0 += TILE)
            for (int l0 = 0; l0 < seen->nh; l0 += TILE)
                for (int h = h0; h < smaller(h0 + TILE, seen->nh); h++)
                    for (int l = l0; l < smaller(l0 + TILE, seen->nh); l++) {
                        Reflection mate = *reflection(seen, l, seen->nk - 1 - k, h);
                        *reflection(single, h, k, l) = unmix(*reflection(seen, h, k, l), mate, fraction);
                    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    int nh = opt.n, nk = 8;
    long count = (long)nh * nh * nk;
    Lattice seen = {nh, nk, allocate(count, sizeof(Reflection))};
    Lattice single = {nh, nk, allocate(count, sizeof(Reflection))};
    for (long i = 0; i < count; i++)
        single.data[i] = seen.data[i] = (Reflection){100 * sample(i), 1 + sample(3 * i)};
    double start = now();
    (opt.after ? after : before)(&seen, 0.2f, &single);
    double seconds = now() - start, sum = 0;
    for (long i = 0; i < count; i++)
        sum += (1 + i % 13) * (double)single.data[i].intensity / single.data[i].variance;
    report(sum, seconds);
    return 0;
}
