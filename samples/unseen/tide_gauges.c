// Takes the predicted tide out of hourly sea levels and keeps a running surge index for each gauge.
// The first loop nest follows a gauge through a table stored hour by hour; interchange it.
#include "../kernels/harness.h"

enum { GAUGES = 1200 };
#define MISSING -9999.0f

struct gauge {
    float datum, lunar, solar;
};

struct archive {
    int hours;
    float (*level)[GAUGES];
    float (*surge)[GAUGES];
    float *moon, *sun;
    struct gauge site[GAUGES];
};

static inline float residual(const struct archive *a, int hour, int g)
{
    const struct gauge *s = &a->site[g];
    const float level = a->level[hour][g]; // HOT
    return level == MISSING ? 0 : level - s->datum - s->lunar * a->moon[hour] - s->solar * a->sun[hour];
}

KERNEL void before(struct archive *a, float memory, double *latest)
{
    for (int g = 0; g < GAUGES; g++) {
        a->surge[0][g] = residual(a, 0, g);
        for (int h = 1; h < a->hours; h++)
            a->surge[h][g] = memory * a->surge[h - 1][g] + (1 - memory) * residual(a, h, g); // HOT
    }
    for (int g = 0; g < GAUGES; g++)
        latest[g] = a->surge[a->hours - 1][g];
}

KERNEL void after(struct archive *a, float memory, double *latest)
{
    for (int g = 0; g < GAUGES; g++)
        a->surge[0][g] = residual(a, 0, g);
    for (int h = 1; h < a->hours; h++)
        for (int g = 0; g < GAUGES; g++)
            a->surge[h][g] = memory * a->surge[h - 1][g] + (1 - memory) * residual(a, h, g);
    for (int g = 0; g < GAUGES; g++)
        latest[g] = a->surge[a->hours - 1][g];
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    static struct archive a;
    static double latest[GAUGES];
    a.hours = opt.n;
    a.level = allocate(opt.n, sizeof *a.level);
    a.surge = allocate(opt.n, sizeof *a.surge);
    a.moon = allocate(opt.n, sizeof *a.moon);
    a.sun = allocate(opt.n, sizeof *a.sun);
    for (int g = 0; g < GAUGES; g++)
        a.site[g] = (struct gauge){sample(g), 1 + sample(2 * g), 0.4 * sample(5 * g)};
    for (long h = 0; h < opt.n; h++) {
        a.moon[h] = labs(h % 25 - 12) / 6.0f - 1;
        a.sun[h] = labs(h % 12 - 6) / 3.0f - 1;
        for (int g = 0; g < GAUGES; g++) {
            const double x = sample(h * GAUGES + g);
            a.level[h][g] = x < 0.001 ? MISSING : a.moon[h] + x;
            a.surge[h][g] = MISSING;
        }
    }
    double start = now();
    (opt.after ? after : before)(&a, 0.98f, latest);
    double seconds = now() - start;
    report(checksum(latest, GAUGES), seconds);
    return 0;
}
