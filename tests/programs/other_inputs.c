// Each kernel could be reordered at the size that it is given, and not at others. The last argument picks one.
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline, noipa))

KERNEL void branch(long n, double *a)
{
    for (long j = 1; j < n; j++)
        for (long i = 0; i < n - 1; i++) {
            a[i * n + j] = 0.5 * a[i * n + j] + 1;
            if (n % 2) a[i * n + j] += a[(i + 1) * n + j - 1];
        }
}

KERNEL void offset(long n, long lag, double *a)
{
    for (long j = lag; j < n; j++)
        for (long i = 0; i < n - lag; i++) a[i * n + j] = 0.5 * a[(i + lag) * n + j - lag] + 1;
}

KERNEL void boundary(long n, double *a, double *b)
{
    for (long i = 0; i < n; i++) a[i] = 0.5 * a[i] + b[i];
    if (n % 2) a[0] = 0;
    for (long i = 0; i < n; i++) b[i] += a[i];
}

KERNEL void looked_up(long n, const long *rows, const long *columns, double *a)
{
    for (long j = 0; j < n; j++) {
        const long column = columns[j];
        for (long i = 0; i < n; i++) a[rows[i] + column] = 0.5 * a[rows[i] + column] + j;
    }
}

// No element is too low in this run. Merged, a sweep would read a neighbour that was raised already.
KERNEL void clamped(long n, double *a, double *b)
{
    for (long i = 1; i < n; i++) b[i] = a[i - 1] + a[i];
    for (long i = 1; i < n; i++)
        if (a[i] < -1) a[i] = -1;
}

// The same for a change of order, where the source reaches the array under two names.
KERNEL void two_names(long n, double *a, const double *same, double *b)
{
    for (long j = 1; j < n; j++)
        for (long i = 0; i < n - 1; i++) {
            b[i * n + j] = same[(i + 1) * n + j - 1];
            if (a[i * n + j] < -1) a[i * n + j] = -1;
        }
}

// And for a load that seems to be the same each time.
KERNEL void first_kept(long n, double *a, const double *first, double *restrict b)
{
    for (long i = 0; i < n; i++) {
        if (a[i] < -1) a[i] = -1;
        b[i] += *first;
    }
}

// Merged, the second loop would read a neighbour that the first has yet to set.
KERNEL void borrowed(long n, double *a, double *b)
{
    for (long i = 0; i < n; i++) a[i] = 0.5 * a[i] + b[i];
    for (long i = 0; i < n; i++) {
        b[i] = a[i];
        if (b[i] < -1) b[i] = a[i + 1];
    }
}

int main(int argc, char **argv)
{
    const long n = 96;
    double *a = calloc(2 * n * n, sizeof *a);
    long rows[n], columns[n];
    for (long i = 0; i < n; i++) rows[i] = i * n, columns[i] = i;
    for (int pass = 0; pass < 20; pass++) {
        if (!strcmp(argv[argc - 1], "branch")) branch(n, a);
        if (!strcmp(argv[argc - 1], "offset")) offset(n, 0, a);
        if (!strcmp(argv[argc - 1], "boundary")) boundary(n * n, a, a + n * n);
        if (!strcmp(argv[argc - 1], "looked_up")) looked_up(n, rows, columns, a);
        if (!strcmp(argv[argc - 1], "clamped")) clamped(n * n, a, a + n * n);
        if (!strcmp(argv[argc - 1], "two_names")) two_names(n, a, a, a + n * n);
        if (!strcmp(argv[argc - 1], "first_kept")) first_kept(n * n, a, a + 5, a + n * n);
        if (!strcmp(argv[argc - 1], "borrowed")) borrowed(n * n, a, a + n * n);
    }
    free(a);
    return 0;
}
