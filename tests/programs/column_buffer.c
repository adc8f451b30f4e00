// Each column is copied to a buffer, and written back from it upside down.
#include "../../samples/kernels/harness.h"

KERNEL void flip(long n, const double *from, double *to, double *line)
{
    for (long x = 0; x < n; x++) {
        for (long y = 0; y < n; y++)
            line[y] = 2 * from[y * n + x];
        for (long y = 0; y < n; y++)
            to[y * n + x] = line[n - 1 - y] + line[y];
    }
}

int main(void)
{
    const long n = 501;
    double *from = new_samples(n * n), *to = new_samples(n * n);
    flip(n, from, to, new_samples(n));
    report(checksum(to, n * n), 0);
}
