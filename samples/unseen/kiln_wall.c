// Conducts heat through a kiln wall with an implicit step: one tridiagonal solve for each station.
// The solver sweeps a line with a stride of one layer; interchange, to sweep all stations together.
#include "../kernels/harness.h"

typedef struct {
    long layers, stations;
    double r;
    double *temp, *flame, *pivot;
} Wall;

static void solve_line(double *t, long stride, long count, const double *pivot, double r)
{
    t[0] *= pivot[0];
    for (long k = 1; k < count; k++)
        t[k * stride] = (t[k * stride] + r * t[(k - 1) * stride]) * pivot[k]; // HOT
    for (long k = count - 2; k >= 0; k--)
        t[k * stride] += r * pivot[k] * t[(k + 1) * stride]; // HOT
}

KERNEL void before(Wall *w)
{
    for (long s = 0; s < w->stations; s++) {
        w->temp[s] += w->r * w->flame[s];
        solve_line(w->temp + s, w->stations, w->layers, w->pivot, w->r); // HOT
    }
}

KERNEL void after(Wall *w)
{
    long m = w->stations;
    double *t = w->temp, r = w->r;
    for (long s = 0; s < m; s++)
        t[s] = (t[s] + r * w->flame[s]) * w->pivot[0];
    for (long k = 1; k < w->layers; k++)
        for (long s = 0; s < m; s++)
            t[k * m + s] = (t[k * m + s] + r * t[(k - 1) * m + s]) * w->pivot[k];
    for (long k = w->layers - 2; k >= 0; k--)
        for (long s = 0; s < m; s++)
            t[k * m + s] += r * w->pivot[k] * t[(k + 1) * m + s];
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n, m = n + n / 2;
    Wall w = {n, m, 0.4, new_samples(n * m), new_samples(m), allocate(n, sizeof(double))};
    for (long k = 0; k < n; k++)
        w.pivot[k] = 1 / (1 + 2 * w.r - (k ? w.r * w.r * w.pivot[k - 1] : 0));
    double start = now();
    for (int step = 0; step < 3; step++)
        (opt.after ? after : before)(&w);
    double seconds = now() - start;
    report(checksum(w.temp, n * m), seconds);
    return 0;
}
