// Filters the twelve leads of an ECG with a short window, clipped at the start.
// Healthy: the window slides along each lead; the twins are the same.
#include "../kernels/harness.h"

enum { LEADS = 12, TAPS = 9 };

static inline double window(const double *x, const double *w, long t)
{
    double sum = 0;
    for (long k = 0; k < TAPS && k <= t; k++)
        sum += w[k] * x[t - k]; // HOT
    return sum;
}

KERNEL void before(double **lead, const double *w, double *out, long n)
{
    for (int l = 0; l < LEADS; l++)
        for (long t = 0; t < n; t++)
            out[l * n + t] = window(lead[l], w, t); // HOT
}

KERNEL void after(double **lead, const double *w, double *out, long n)
{
    for (int l = 0; l < LEADS; l++)
        for (long t = 0; t < n; t++)
            out[l * n + t] = window(lead[l], w, t);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    double *lead[LEADS], *w = new_samples(TAPS), *out = new_samples(LEADS * n);
    for (int l = 0; l < LEADS; l++) lead[l] = new_samples(n);
    double start = now();
    for (int step = 0; step < 10; step++)
        (opt.after ? after : before)(lead, w, out, n);
    double seconds = now() - start;
    report(checksum(out, LEADS * n), seconds);
    return 0;
}
