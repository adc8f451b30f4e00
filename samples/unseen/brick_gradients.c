// Takes the squared gradient of a field in each spectral element of a mesh, one tensor direction at a time.
// Two directions are strided, but an element is 1.7 KB and stays in L1; there is nothing to fix.
#include "../kernels/harness.h"

enum { ORDER = 6, NODES = ORDER * ORDER * ORDER };

static double along(const double *derivative, const double *line, int stride)
{
    double sum = 0;
    for (int m = 0; m < ORDER; m++)
        sum += derivative[m] * line[m * stride]; // HOT
    return sum;
}

static void element(const double (*d)[ORDER], const double *u, double *energy)
{
    for (int k = 0; k < ORDER; k++)
        for (int j = 0; j < ORDER; j++)
            for (int i = 0; i < ORDER; i++) {
                const double r = along(d[i], u + (k * ORDER + j) * ORDER, 1); // HOT
                const double s = along(d[j], u + k * ORDER * ORDER + i, ORDER); // HOT
                const double t = along(d[k], u + j * ORDER + i, ORDER * ORDER); // HOT
                *energy++ = r * r + s * s + t * t;
            }
}

KERNEL void before(long elements, const double (*d)[ORDER], const double *u, double *energy)
{
    for (long e = 0; e < elements; e++)
        element(d, u + e * NODES, energy + e * NODES); // HOT
}

KERNEL void after(long elements, const double (*d)[ORDER], const double *u, double *energy)
{
    for (long e = 0; e < elements; e++)
        element(d, u + e * NODES, energy + e * NODES);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const double *d = new_samples(ORDER * ORDER), *u = new_samples(opt.n * NODES);
    double *energy = new_samples(opt.n * NODES);
    double start = now();
    (opt.after ? after : before)(opt.n, (const double(*)[ORDER])d, u, energy);
    double seconds = now() - start;
    report(checksum(energy, opt.n * NODES), seconds);
    return 0;
}
