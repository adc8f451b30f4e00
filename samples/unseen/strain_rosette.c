// Converts the readings of strain gauge rosettes to plane stresses.
// Each step sweeps the whole log again; fuse the loops.
#include "../kernels/harness.h"

typedef struct {
    double a, b, c, heat;
    double sx, sy, shear, mises2;
} Reading;

static const double stiffness = 230, poisson = 0.3, drift = 0.011;

static inline void compensate(Reading *r)
{
    r->a -= drift * r->heat;
    r->b -= drift * r->heat;
    r->c -= drift * r->heat;
}

static inline void hooke(Reading *r)
{
    r->sx = stiffness * (r->a + poisson * r->c);
    r->sy = stiffness * (r->c + poisson * r->a);
    r->shear = 80 * (2 * r->b - r->a - r->c);
}

KERNEL void before(Reading *r, long count)
{
    for (long i = 0; i < count; i++)
        compensate(&r[i]); // HOT
    for (long i = 0; i < count; i++)
        hooke(&r[i]); // HOT
    for (long i = 0; i < count; i++)
        r[i].mises2 = r[i].sx * (r[i].sx - r[i].sy) + r[i].sy * r[i].sy + 3 * r[i].shear * r[i].shear; // HOT
}

KERNEL void after(Reading *r, long count)
{
    for (long i = 0; i < count; i++) {
        compensate(&r[i]);
        hooke(&r[i]);
        r[i].mises2 = r[i].sx * (r[i].sx - r[i].sy) + r[i].sy * r[i].sy + 3 * r[i].shear * r[i].shear;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *values = new_samples(8 * n);
    double start = now();
    if (opt.after)
        after((Reading *)values, n);
    else
        before((Reading *)values, n);
    double seconds = now() - start;
    report(checksum(values, 8 * n), seconds);
    return 0;
}
