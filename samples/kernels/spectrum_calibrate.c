// Calibrates a long spectrum and measures its power, with one function for each stage.
// Problem: the spectrum leaves the cache between the two functions. Fix: fuse their loops.
#include "harness.h"

KERNEL void before_calibrate(long n, double *counts, const double *response, double offset)
{
    for (long i = 0; i < n; i++)
        counts[i] = counts[i] * response[i] + offset; // HOT
}

KERNEL double before_power(long n, const double *counts, const double *response)
{
    double power = 0;
    for (long i = 0; i < n; i++)
        power += counts[i] * response[i]; // HOT
    return power;
}

KERNEL double before(long n, double *counts, const double *response, double offset)
{
    before_calibrate(n, counts, response, offset);
    return before_power(n, counts, response);
}

KERNEL double after(long n, double *counts, const double *response, double offset)
{
    double power = 0;
    for (long i = 0; i < n; i++) {
        counts[i] = counts[i] * response[i] + offset;
        power += counts[i] * response[i];
    }
    return power;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *counts = new_samples(n), *response = new_samples(n);
    double power = 0;

    const double start = now();
    for (int rep = 0; rep < 4; rep++)
        power += (opt.after ? after : before)(n, counts, response, 0.25);
    const double seconds = now() - start;

    report(power, seconds);
    free(counts);
    free(response);
    return 0;
}
