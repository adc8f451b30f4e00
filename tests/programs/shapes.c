// Nests of several shapes. Each is repeated for the CPU seconds in the argument, and runs at least once.
#include <stdlib.h>
#include <time.h>

#define KERNEL __attribute__((noinline))
#define REPEATED(call) for (double end = cpu_seconds() + seconds, once = 1; once || cpu_seconds() < end; once = 0) call

enum { N = 203 };
double a[N * N], b[N * N], c[N * N], *rows[N];

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

// Asks the kernel seldom: on a busy machine each turn would end in that call, where ptrace takes no sample.
static double cpu_seconds(void)
{
    static double asked, answer;
    const double now = seconds_of(CLOCK_MONOTONIC);
    if (now > asked + 0.02) asked = now, answer = seconds_of(CLOCK_THREAD_CPUTIME_ID);
    return answer;
}

KERNEL void nest_box(int m, int n)
{
    for (int k = 0; k < m; k++)
        for (int j = 1; j < n; j++)
            for (int i = 2; i < n - 1; i++) a[i * n + j] += b[k * n + i] * c[(i + 1) * n + k];
}

KERNEL void nest_triangle(long n, double *restrict x, const double *restrict y)
{
    for (long i = 0; i < n; i++)
        for (long j = i; j < n; j++) x[i * n + j] = y[i * n + j] + y[j * n + i];
}

KERNEL void nest_rows(long n, double **x)
{
    for (long j = 0; j < n; j++)
        for (long i = n - 1; i >= 0; i--) x[i][j] += 1;
}

KERNEL double column_sum(long n, const double *x)
{
    double sum = 0;
    for (long i = 0; i < n; i++) sum += x[i * n];
    return sum;
}

KERNEL void nest_caller(long n, double *sums, const double *x)
{
    for (long j = 0; j < n; j++) sums[j] = column_sum(n, x + j);
}

int main(int argc, char **argv)
{
    const double seconds = atof(argv[1]);
    const int n = N - 2 + argc;
    for (int i = 0; i < N; i++) rows[i] = c + 7 * i % 201 * N;
    REPEATED(nest_box(argc + 3, n));
    REPEATED(nest_triangle(n, a, b));
    REPEATED(nest_rows(n, rows));
    REPEATED(nest_caller(n, b, a));
    return 0;
}
