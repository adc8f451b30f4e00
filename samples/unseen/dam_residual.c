// Computes the force residual of a dam model whose stiffness is in column-major band storage.
// Each equation is summed across the stored columns; interchange, with the band limits swapped.
#include "../kernels/harness.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct {
    int order, lower, upper, ld;
    double *entries;
} Band;

static inline const double *entry(const Band *a, int i, int j)
{
    return &a->entries[(long)j * a->ld + a->upper + i - j];
}

KERNEL double before(const Band *a, const double *shift, const double *load, double *residual)
{
    double norm = 0;
    for (int i = 0; i < a->order; i++) {
        int first = MAX(0, i - a->lower), last = MIN(a->order - 1, i + a->upper);
        double force = load[i];
        for (int j = first; j <= last; j++)
            force -= *entry(a, i, j) * shift[j]; // HOT
        residual[i] = force;
        norm += force * force;
    }
    return norm;
}

KERNEL double after(const Band *a, const double *shift, const double *load, double *residual)
{
    double norm = 0;
    for (int i = 0; i < a->order; i++)
        residual[i] = load[i];
    for (int j = 0; j < a->order; j++) {
        int first = MAX(0, j - a->upper), last = MIN(a->order - 1, j + a->lower);
        double x = shift[j];
        for (int i = first; i <= last; i++)
            residual[i] -= *entry(a, i, j) * x;
    }
    for (int i = 0; i < a->order; i++)
        norm += residual[i] * residual[i];
    return norm;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    int n = opt.n, half = n / 3;
    Band a = {n, half, half, 2 * half + 1, new_samples((2L * half + 1) * n)};
    double *shift = new_samples(n), *load = new_samples(n), *residual = allocate(n, sizeof *residual);
    double norms = 0, start = now();
    for (int step = 0; step < 3; step++) {
        norms += (opt.after ? after : before)(&a, shift, load, residual);
        for (int i = 0; i < n; i++)
            shift[i] += residual[i] / a.ld;
    }
    double seconds = now() - start;
    report(norms + checksum(residual, n), seconds);
    return 0;
}
