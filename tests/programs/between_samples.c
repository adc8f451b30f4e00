// Column walks, most with a dependence that shows in few iterations or invocations. The argument picks one.
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noinline, noipa))
#define FOR_SECONDS(amount) for (double end = cpu_seconds() + (amount); cpu_seconds() < end;)

enum { N = 1200 };
double grid[N * N + N], other[N * N];

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

KERNEL void copy(long n, double *to, const double *from)
{
    for (long j = 1; j < n; j++)
        for (long i = 0; i < n - 1; i++) to[i * n + j] = from[(i + 1) * n + j - 1] + 1;
}

KERNEL void one_column(long n, double *x, long special)
{
    for (long j = 1; j < n; j++)
        for (long i = 0; i < n - 1; i++) {
            x[i * n + j] += 1;
            if (j == special) x[(i + 1) * n + j - 1] *= x[i * n + j];
        }
}

KERNEL void now_and_then(long n, double *x)
{
    for (long j = 1; j < n; j++)
        for (long i = 0; i < n - 1; i++) {
            x[i * n + j] += 1;
            if ((i * n + j) % 100003 == 100002) x[(i + 1) * n + j - 1] *= x[i * n + j];
        }
}

// Only the first column is written and read both.
KERNEL void first_column(long n, double *x)
{
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n - 1; i++) x[i * n + j] = 0.5 * x[(i + 1) * n] + 1;
}

// It runs once, so all samples lie in the middle of it.
KERNEL void once(long n, long terms, double *sums, const double *x)
{
    for (long j = 0; j < n; j++)
        for (long t = 0; t < terms; t++)
            for (long i = 0; i < n; i++) sums[t * n + j] += x[i * n + j] * x[t];
}

int main(int argc, char **argv)
{
#define IS(mode) (argc > 1 && !strcmp(argv[1], mode))
    memset(grid, 0, sizeof grid), memset(other, 0, sizeof other);
    if (IS("apart") || IS("in_place")) FOR_SECONDS(0.3) copy(N, grid, other);
    if (IS("in_place")) FOR_SECONDS(0.4) copy(N, grid, grid);
    if (IS("one_column")) FOR_SECONDS(0.3) one_column(N, grid, 777);
    if (IS("now_and_then")) FOR_SECONDS(0.3) now_and_then(N, grid);
    if (IS("first_column")) FOR_SECONDS(0.3) first_column(N, grid);
    if (IS("once")) once(N, 200, other, grid);
    return 0;
}
