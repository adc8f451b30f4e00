// Each column is copied to a buffer, and written back from it. Only in the first case is the buffer all that ties the
// columns together, and only by its name.
#include "../../samples/kernels/harness.h"

enum { N = 401 };

KERNEL void filled(long n, const double *from, double *to, double *line)
{
    for (long x = 0; x < n; x++) {
        for (long y = 0; y < n; y++)
            line[y] = 2 * from[y * n + x]; // FILLED
        for (long y = 0; y < n; y++)
            to[y * n + x] = line[n - 1 - y] + line[y]; // FILLED
    }
}

// The buffer keeps a part of each column for the next.
KERNEL void kept(long n, const double *from, double *to, double *line)
{
    for (long x = 0; x < n; x++) {
        for (long y = 0; y < n; y++)
            line[y] = line[y] / 2 + from[y * n + x];
        for (long y = 0; y < n; y++)
            to[y * n + x] = line[n - 1 - y] + line[y];
    }
}

// Its last element is set too late.
KERNEL void partly(long n, const double *from, double *to, double *line)
{
    for (long x = 0; x < n; x++) {
        for (long y = 0; y < n - 1; y++)
            line[y] = 2 * from[y * n + x];
        for (long y = 0; y < n; y++)
            to[y * n + x] = line[n - 1 - y] + line[y];
        line[n - 1] = to[x];
    }
}

// Each column starts from the result of the one before.
KERNEL void neighbour(long n, const double *from, double *to, double *line)
{
    for (long x = 1; x < n; x++) {
        for (long y = 0; y < n; y++)
            line[y] = from[y * n + x] + to[y * n + x - 1] / 4;
        for (long y = 0; y < n; y++)
            to[y * n + x] = line[n - 1 - y] + line[y];
    }
}

// Its odd elements are left from the column before, though each shares a word with an even one.
KERNEL void halves(long n, const double *from, double *to, double *room)
{
    short *line = memset(room, 0, 2 * n * sizeof *line);
    for (long x = 0; x < n; x++) {
        for (long y = 0; y < n; y++)
            line[2 * y] = 100 * from[y * n + x];
        for (long y = 0; y < n; y++)
            to[y * n + x] = line[2 * (n - 1 - y) + 1];
        for (long y = 0; y < n; y++)
            line[2 * y + 1] = line[2 * y] + 1;
    }
}

// No buffer: a sweep down each column, and one back up.
KERNEL void siblings(long n, const double *from, double *to, double *line)
{
    for (long x = 0; x < n; x++) {
        for (long y = 1; y < n; y++)
            to[y * n + x] += line[y] * to[(y - 1) * n + x];
        for (long y = n - 2; y >= 0; y--)
            to[y * n + x] = from[y * n + x] + line[y] * to[(y + 1) * n + x];
    }
}

int main(int argc, char **argv)
{
    const char name = argc > 1 ? argv[1][0] : 'F';
    double *from = new_samples(N * N), *to = new_samples(N * N);
    (name == 'K' ? kept : name == 'P' ? partly : name == 'N' ? neighbour : name == 'S' ? siblings
     : name == 'H' ? halves : filled)(N, from, to, new_samples(N));
    report(checksum(to, N * N), 0);
}
