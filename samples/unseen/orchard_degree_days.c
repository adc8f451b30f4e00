// Accumulates the warmth of each tree in an orchard register, under a canopy that closes as the trees grow.
// The daily sweep uses 12 bytes of each 192-byte record; move those fields to a compact array.
#include "../kernels/harness.h"

enum { DAYS = 45 };

typedef struct {
    char cultivar[40], rootstock[40];
    double easting, northing;
    float shelter, base, warmth;
    int planted;
    double yield[10];
} Tree;

typedef struct {
    float shelter, base, warmth;
} Growth;

static float shaded(float air, double mean_warmth)
{
    return air / (1 + 1e-3 * mean_warmth);
}

KERNEL void before(Tree *trees, long count, const float *air)
{
    double total = 0;
    for (int day = 0; day < DAYS; day++) {
        const float temperature = shaded(air[day], total / count);
        total = 0;
        for (Tree *t = trees; t < trees + count; t++) {
            t->warmth += temperature * t->shelter - t->base; // HOT
            total += t->warmth;
        }
    }
}

KERNEL void after(Tree *trees, long count, const float *air)
{
    Growth *growth = allocate(count, sizeof *growth);
    for (long i = 0; i < count; i++)
        growth[i] = (Growth){trees[i].shelter, trees[i].base, trees[i].warmth};
    double total = 0;
    for (int day = 0; day < DAYS; day++) {
        const float temperature = shaded(air[day], total / count);
        total = 0;
        for (Growth *t = growth; t < growth + count; t++) {
            t->warmth += temperature * t->shelter - t->base;
            total += t->warmth;
        }
    }
    for (long i = 0; i < count; i++)
        trees[i].warmth = growth[i].warmth;
    free(growth);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Tree *trees = allocate(opt.n, sizeof *trees);
    for (long i = 0; i < opt.n; i++) {
        trees[i].shelter = 0.9 + 0.2 * sample(i);
        trees[i].base = 4 + sample(3 * i);
        trees[i].planted = 1990 + i % 30;
    }
    float air[DAYS];
    for (int day = 0; day < DAYS; day++)
        air[day] = 9 + 0.2 * day + 3 * sample(day);
    double start = now();
    (opt.after ? after : before)(trees, opt.n, air);
    double seconds = now() - start;
    double sum = 0;
    for (long i = 0; i < opt.n; i++)
        sum += (1 + (i & 15)) * trees[i].warmth;
    report(sum, seconds);
    return 0;
}
