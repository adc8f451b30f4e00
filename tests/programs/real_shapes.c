// Nests as real programs have them. Usage: real_shapes CASE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define APART __attribute__((noinline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { TREES = 300, NODES = 255, PLANES = 12 };
static volatile long size = 301;
static long n;
static double *a, *b, *c;

APART void add_scaled(long count, double factor, const double *from, double *to, long step)
{
    for (long row = 0; row < count; row++) to[row * step] += factor * from[row * step]; // CALLEE
}

APART void callee(void)
{
    for (long column = 0; column < n; column++) add_scaled(n, c[column], a + column, b + column, n);
}

APART double *cell(double *grid, long row, long column) { return grid + row * n + column; }

APART void put(double *grid, long row, long column, double value)
{
    grid[row * n + column] = value; // ACCESSOR
}

APART void accessor(void)
{
    for (long column = 0; column < n; column++)
        for (long row = 0; row < n; row++) put(b, row, column, 2 * *cell(a, row, column)); // ACCESSOR
}

APART void deposit(float *planes, long length, long at, float value)
{
#pragma GCC unroll 12
    for (int plane = 0; plane < PLANES; plane++) planes[plane * length + at] = value; // RECORD
}

APART void record(void)
{
    float *planes = malloc(PLANES * 1024 * sizeof *planes);
    for (int pass = 0; pass < 40; pass++)
        for (long at = 0; at < 1024; at++) deposit(planes, 1024, at, pass);
    b[0] = planes[5];
}

APART void levels(void)
{
    const long side = n / 6;
    double ***cube = malloc(side * sizeof *cube);
    for (long x = 0; x < side; x++) {
        cube[x] = malloc((side + x % 3) * sizeof **cube);
        for (long y = 0; y < side; y++) cube[x][y] = calloc(side + (x * y) % 5, sizeof ***cube);
    }
    for (long z = 0; z < side; z++)
        for (long y = 0; y < side; y++)
            for (long x = 0; x < side; x++) b[z] += cube[x][y][z]; // LEVELS
}

APART void band(void)
{
    for (long column = 0; column < n; column++)
        for (long row = MAX(0, column - 100); row < MIN(n, column + 100); row++)
            b[row * n + column] += a[row * n + column]; // BAND
}

APART void swapped(void)
{
    const long side = n / 3;
    double *now = a, *next = b;
    for (int step = 0; step < 30; step++) {
        for (long column = 1; column < side - 1; column++)
            for (long row = 1; row < side - 1; row++)
                next[row * side + column] = now[(row - 1) * side + column] + now[row * side + column + 1]; // SWAPPED
        double *old = now;
        now = next, next = old;
    }
}

APART void picked(const int *first, long taps)
{
    double weights[4];
    for (long column = 0; column < n / 2; column++) {
        const long from = first[column];
        for (long tap = 0; tap < taps; tap++) weights[tap] = c[from + tap] / 4;
        for (long row = 0; row < n; row++) {
            double sum = 0;
            for (long tap = 0; tap < taps; tap++) sum += weights[tap] * a[row * n + from + tap]; // PICKED
            b[row * n + column] = sum; // PICKED
        }
    }
}

APART void scratch(long parts)
{
    double part[4];
    for (long column = 0; column < n; column++)
        for (long row = 0; row < n; row++) {
            for (long k = 0; k < parts; k++) part[k] = a[row * n + column] + k; // SCRATCH
            b[row * n + column] = part[0] * part[2]; // SCRATCH
        }
}

APART void walk(const float (*limits)[NODES])
{
    for (long sample = 0; sample < n; sample++)
        for (long tree = 0; tree < TREES; tree++) {
            long node = 0;
            while (node < NODES / 2) node = 2 * node + 1 + (a[sample * 8 + node % 8] > limits[tree][node]); // WALK
            b[sample] += limits[tree][node]; // WALK
        }
}

APART void lagged(long side, double *restrict level, double *restrict flux)
{
    for (long row = 0; row < side; row++)
        for (long x = 0; x < side; x++) flux[row * side + x] = 0.5 * level[row * side + x];
    for (long row = 0; row < side - 1; row++)
        for (long x = 0; x < side; x++) level[row * side + x] += flux[(row + 1) * side + x] - flux[row * side + x]; // LAGGED
}

APART void fronts(long rows, long width, long channels)
{
    for (long front = 0; front < rows + 100 * channels; front++)
        for (long channel = 0; channel < channels; channel++) {
            const long row = front - 100 * channel;
            for (long half = 0; half < 2 && row >= 0 && row < rows; half++)
                for (long x = 0; x < width; x++) b[(half * rows + row) * width + x] += a[(half * rows + row) * width + x]; // FRONTS
        }
}

enum { FIELDS = 18 };

APART void append(double *const *columns, long row)
{
#pragma GCC unroll 18
    for (int field = 0; field < FIELDS; field++) columns[field][row] = row; // APPENDED
}

APART void appended(long rows)
{
    double *columns[FIELDS];
    for (int field = 0; field < FIELDS; field++) columns[field] = a + field * rows;
    for (long row = 0; row < rows; row++) append(columns, row);
}

static ucontext_t home, fibers[2];
static int finished;

APART void fiber(int number)
{
    const double *table = number ? a : c;
    const long side = n;
    for (long column = 0; column < side; column++) {
        for (long row = 0; row < side; row++) b[number * side + column] += table[row * side + column]; // FIBERS
        swapcontext(&fibers[number], &home);
    }
    finished++;
}

static void *schedule(void *turns)
{
    for (long turn = 0; turn < (long)turns && finished < 2; turn++) swapcontext(&home, &fibers[turn % 2]);
    return NULL;
}

// They start on one thread and end on another.
APART void run_fibers(void)
{
    for (int number = 0; number < 2; number++) {
        getcontext(&fibers[number]);
        fibers[number].uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
        fibers[number].uc_link = &home;
        makecontext(&fibers[number], (void (*)(void))fiber, 1, number);
    }
    schedule((void *)n - 1);
    pthread_t thread;
    pthread_create(&thread, NULL, schedule, (void *)(2 * n));
    pthread_join(thread, NULL);
}

APART void descend(long depth, long column)
{
    if (depth == 0) return;
    for (long half = 0; half < 2; half++) descend(depth - 1, 2 * column + half);
    for (long row = 0; row < n; row++) b[row * n + column % n] += depth;
}

APART void ghosts(long width)
{
    double **rows = malloc(8 * n * sizeof *rows);
    for (long row = 0; row < 8 * n; row++) rows[row] = calloc(width, sizeof **rows);
    for (int step = 0; step < 40; step++)
        for (long row = 0; row < 8 * n; row++) rows[row][0] += rows[row][1] + step;
    b[1] = rows[n][0];
}

APART void decay(const double *from, double *to, long count)
{
    for (long at = 1; at < count; at++) to[at] = 0.5 * from[at - 1];
}

int main(int argc, char **argv)
{
    n = size;
    a = calloc(n * n, sizeof *a), b = calloc(n * n, sizeof *b);
    c = calloc(n * n, sizeof *c);
    int *first = malloc(n * sizeof *first);
    for (long at = 0; at < n; at++) first[at] = at * 7 / 4;
#define CASE(name) if (argc == 2 && !strcmp(argv[1], name))
    CASE("CALLEE") callee();
    CASE("ACCESSOR") accessor();
    CASE("RECORD") record();
    CASE("LEVELS") levels();
    CASE("BAND") band();
    CASE("SWAPPED") swapped();
    CASE("PICKED") picked(first, n / 100);
    CASE("SCRATCH") scratch(n / 100);
    CASE("WALK") {
        static float limits[TREES][NODES];
        for (long at = 0; at < TREES * NODES; at++) limits[at / NODES][at % NODES] = at * 7919 % 101;
        for (long at = 0; at < 8 * n; at++) a[at] = at * at % 103;
        walk(limits);
    }
    CASE("LAGGED") for (int step = 0; step < 4; step++) lagged(n, a, c);
    CASE("FRONTS") fronts(n * n / 64, n / 10 + 2, n / 50);
    CASE("APPENDED") for (int pass = 0; pass < 20; pass++) appended(n / 300 * 4096);
    CASE("FIBERS") run_fibers();
    CASE("GHOSTS") ghosts(n / 25);
    CASE("CHAINED") for (int step = 0; step < 4000; step++) decay(a, a, n / 2);
    CASE("UNCHAINED") for (int step = 0; step < 4000; step++) decay(a, b, n / 2);
    CASE("RECURSION") descend(10, 0);
    printf("%g\n", a[1] + b[1]);
}
