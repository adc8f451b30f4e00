// Relaxes groundwater head towards a steady state, swapping two buffers.
// The inner loop runs north to south across rows; interchange the loops.
#include "../kernels/harness.h"

typedef struct { double *head, *next; long n; } Aquifer;

static inline void relax(const double *h, double *out, long c, long n)
{
    double around = h[c - 1] + h[c + 1] + h[c - n] + h[c + n]; // HOT
    out[c] = 0.25 * around + 1e-3; // HOT
}

KERNEL void before(Aquifer *a)
{
    for (long east = 1; east < a->n - 1; east++)
        for (long north = 1; north < a->n - 1; north++)
            relax(a->head, a->next, north * a->n + east, a->n); // HOT
    double *old = a->head;
    a->head = a->next;
    a->next = old;
}

KERNEL void after(Aquifer *a)
{
    for (long north = 1; north < a->n - 1; north++)
        for (long east = 1; east < a->n - 1; east++)
            relax(a->head, a->next, north * a->n + east, a->n);
    double *old = a->head;
    a->head = a->next;
    a->next = old;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Aquifer a = {new_samples(n * n), new_samples(n * n), n};
    double start = now();
    for (int step = 0; step < 6; step++)
        (opt.after ? after : before)(&a);
    double seconds = now() - start;
    report(checksum(a.head, n * n), seconds);
    return 0;
}
