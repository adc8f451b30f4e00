// Changes that look safe until the callee, the scratch array or the file is seen. Usage: behind_calls CASE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile long size = 201;
static long n;
static double *a, *b;
static unsigned long state = 1;

APART void add_column(const double *from, double *to, long count, long step)
{
    for (long row = 0; row < count; row++) to[row * step] += from[row * step];
}

APART void skewed(void)
{
    for (long column = 1; column < n; column++) add_column(a + n + column - 1, a + column, n - 1, n);
}

APART void stir(long row, long column)
{
    state = state * 31 + 7;
    a[row * n + column] += state >> 60;
}

APART void stateful(void)
{
    for (long column = 0; column < n; column++)
        for (long row = 0; row < n; row++) stir(row, column);
}

APART void pull(long row, long column) { a[row * n + column] += a[(row + 1) * n + column - 1]; }

APART void neighbour(void)
{
    for (long column = 1; column < n; column++)
        for (long row = 0; row < n - 1; row++) pull(row, column);
}

APART void window(long parts)
{
    double last[4] = {0};
    for (long column = 0; column < n; column++)
        for (long row = 0; row < n; row++) {
            b[row * n + column] = last[0] * last[2];
            for (long k = 0; k < parts; k++) last[k] = a[row * n + column] + k;
        }
}

APART void halve_column(double *top, long count)
{
    for (long row = 0; row < count; row++) top[row * count] /= 2;
}

APART void relay(long side, double *grid, double *log)
{
    double handed = 0;
    for (long column = 0; column < side; column++) {
        log[column] = handed;
        halve_column(grid + column, side);
        handed = grid[column];
    }
}

APART void second_name(long side, long parts, double *grid, const double *table, double *weights)
{
    const double *upper = weights + 2;
    for (long column = 0; column < side; column++) {
        for (long k = 0; k < parts; k++) weights[k] = table[column * parts + k];
        for (long row = 0; row < side; row++) grid[row * side + column] += weights[0] * upper[1];
    }
}

APART void spread(long side, double *restrict level, double *restrict flux)
{
    for (long row = 0; row < side; row++)
        for (long x = 0; x < side; x++) flux[row * side + x] = 0.5 * level[row * side + x];
    for (long row = 0; row < side - 1; row++)
        for (long x = 0; x < side; x++) level[row * side + x] += flux[(row + 1) * side + x] - flux[row * side + x];
}

APART void turn(long side, const double *from, double *to)
{
    for (long row = 0; row < 32; row++)
        for (long column = 0; column < 32; column++) to[row * side + column] = from[column * side + row];
}

int main(int argc, char **argv)
{
    n = size;
    a = calloc(n * n, sizeof *a);
    b = calloc(n * n, sizeof *b);
    const int sink = open("/dev/null", O_WRONLY);
#define CASE(name) if (argc == 2 && !strcmp(argv[1], name))
    CASE("skewed") skewed();
    CASE("stateful") stateful();
    CASE("neighbour") neighbour();
    CASE("window") window(n / 50 - 1);
    CASE("relay") relay(n, a, b);
    CASE("second-name") second_name(n, n / 50, a, b, calloc(n, sizeof *a));
    CASE("flux-read") {
        spread(n, a, b);
        printf("%g\n", b[n]);
    }
    CASE("flux-saved") {
        spread(n, a, b);
        return write(sink, b, n * n * sizeof *b) < 0;
    }
    CASE("rows-saved") {
        for (int pass = 0; pass < 200; pass++) turn(n + 311, a, b);
        return write(sink, a, 32 * 512 * sizeof *a) < 0;
    }
    CASE("rows-moved") {
        for (int pass = 0; pass < 200; pass++) turn(n + 311, a, b);
        return !realloc(a, 2 * n * n * sizeof *a);
    }
    CASE("rows-kept") for (int pass = 0; pass < 200; pass++) turn(n + 311, a, b);
}
