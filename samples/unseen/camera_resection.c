// Eliminates the first unknowns of a photogrammetric design matrix with Householder reflections.
// Each column is walked twice, with a scaling in between; distribute the column loop, so that both can turn.
#include "../kernels/harness.h"

enum { UNKNOWNS = 700, ELIMINATED = 2 };

typedef struct {
    long rows, columns;
    double *entry;
} Design;

#define AT(d, i, j) ((d)->entry[(i) * (d)->columns + (j)])

// Builds the reflector of column k in v, and returns its factor.
static double reflector(const Design *d, long k, double *v)
{
    double square = 0;
    for (long i = k; i < d->rows; i++) {
        v[i] = AT(d, i, k);
        square += v[i] * v[i];
    }
    double norm = 1 + square;
    for (int pass = 0; pass < 40; pass++)
        norm = 0.5 * (norm + square / norm);
    v[k] += v[k] < 0 ? -norm : norm;
    return 1 / (norm * (v[k] < 0 ? -v[k] : v[k]));
}

KERNEL void before(Design *d, double *v)
{
    for (long k = 0; k < ELIMINATED; k++) {
        const double beta = reflector(d, k, v);
        for (long j = k; j < d->columns; j++) {
            double s = 0;
            for (long i = k; i < d->rows; i++)
                s += v[i] * AT(d, i, j); // HOT
            s *= beta;
            for (long i = k; i < d->rows; i++)
                AT(d, i, j) -= s * v[i]; // HOT
        }
    }
}

KERNEL void after(Design *d, double *v)
{
    double s[UNKNOWNS];
    for (long k = 0; k < ELIMINATED; k++) {
        const double beta = reflector(d, k, v);
        for (long j = k; j < d->columns; j++)
            s[j] = 0;
        for (long i = k; i < d->rows; i++)
            for (long j = k; j < d->columns; j++)
                s[j] += v[i] * AT(d, i, j);
        for (long j = k; j < d->columns; j++)
            s[j] *= beta;
        for (long i = k; i < d->rows; i++)
            for (long j = k; j < d->columns; j++)
                AT(d, i, j) -= s[j] * v[i];
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Design design = {opt.n, UNKNOWNS, new_samples(opt.n * UNKNOWNS)};
    double *v = new_samples(opt.n);
    double start = now();
    (opt.after ? after : before)(&design, v);
    double seconds = now() - start;
    report(checksum(design.entry, opt.n * UNKNOWNS), seconds);
    return 0;
}
