// Lowers the orbits of tracked debris through days of changing solar activity.
// The loop uses two fields of a wide record; keep them in arrays of their own.
#include "../kernels/harness.h"

enum { DAYS = 12 };

typedef struct {
    char name[40];
    double height, ballistic;
    double angles[5], covariance[12];
} Object;

typedef struct {
    Object *objects;
    double *height, *ballistic;
    long count;
} Catalog;

KERNEL void before(Catalog *c, const double *flux, double *mean)
{
    for (int d = 0; d < DAYS; d++) {
        double total = 0;
        for (long i = 0; i < c->count; i++) {
            c->objects[i].height -= flux[d] * c->objects[i].ballistic; // HOT
            total += c->objects[i].height;
        }
        mean[d] = total / c->count;
    }
}

KERNEL void after(Catalog *c, const double *flux, double *mean)
{
    for (int d = 0; d < DAYS; d++) {
        double total = 0;
        for (long i = 0; i < c->count; i++) {
            c->height[i] -= flux[d] * c->ballistic[i];
            total += c->height[i];
        }
        mean[d] = total / c->count;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Catalog c = {allocate(n, sizeof(Object)), new_samples(n), new_samples(n), n};
    for (long i = 0; i < n; i++) {
        c.objects[i].height = c.height[i] = 400 + 300 * sample(i + 5);
        c.objects[i].ballistic = c.ballistic[i];
    }
    double *flux = new_samples(DAYS), mean[DAYS];
    double start = now();
    if (opt.after)
        after(&c, flux, mean);
    else
        before(&c, flux, mean);
    double seconds = now() - start;
    report(checksum(mean, DAYS), seconds);
    return 0;
}
