// Moves moisture through a stack of timber in a kiln, mostly along the grain.
// The innermost loop runs over the slowest index; interchange the loops.
#include "../kernels/harness.h"

typedef struct {
    long nx, ny, nz;
    double along, across;
} Stack;

static inline long at(const Stack *s, long x, long y, long z)
{
    return (z * s->ny + y) * s->nx + x;
}

KERNEL void before(const Stack *s, const double *wet, double *next)
{
    for (long x = 1; x < s->nx - 1; x++)
        for (long y = 1; y < s->ny - 1; y++)
            for (long z = 0; z < s->nz; z++) {
                const long c = at(s, x, y, z);
                const double grain = wet[c - 1] + wet[c + 1] - 2 * wet[c]; // HOT
                const double ring = wet[c - s->nx] + wet[c + s->nx] - 2 * wet[c]; // HOT
                next[c] = wet[c] + s->along * grain + s->across * ring; // HOT
            }
}

KERNEL void after(const Stack *s, const double *wet, double *next)
{
    for (long z = 0; z < s->nz; z++)
        for (long y = 1; y < s->ny - 1; y++)
            for (long x = 1; x < s->nx - 1; x++) {
                const long c = at(s, x, y, z);
                const double grain = wet[c - 1] + wet[c + 1] - 2 * wet[c];
                const double ring = wet[c - s->nx] + wet[c + s->nx] - 2 * wet[c];
                next[c] = wet[c] + s->along * grain + s->across * ring;
            }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    const Stack stack = {n, n, n / 2, 0.2, 0.02};
    const long cells = stack.nx * stack.ny * stack.nz;
    double *wet = new_samples(cells), *next = new_samples(cells);
    double start = now();
    if (opt.after)
        after(&stack, wet, next);
    else
        before(&stack, wet, next);
    double seconds = now() - start;
    report(checksum(next, cells), seconds);
    return 0;
}
