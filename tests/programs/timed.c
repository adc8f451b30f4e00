// Spends set amounts of CPU time, so that its profile is the same on a busy machine. The argument says on what.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KERNEL __attribute__((noinline, noipa))
#define FOR_SECONDS(amount) for (double end = cpu_seconds() + (amount); cpu_seconds() < end;)

enum { N = 1500, NODES = 1 << 14 };
double grid[N * N], other[N * N];
struct node { struct node *next; long unused[7]; } nodes[NODES];

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

KERNEL void by_columns(long n, double *x)
{
    for (long j = 0; j < n; j++) // OUTER
        for (long i = 0; i < n; i++) // INNER
            x[i * n + j] += 1; // COLUMNS
}

KERNEL void stencil(long n, const double (*now)[n], double (*next)[n])
{
    for (long x = 1; x < n - 1; x++)
        for (long y = 1; y < n - 1; y++) next[y][x] = now[y - 1][x] + now[y + 1][x] + now[y][x - 1];
}

KERNEL void by_rows(long n, double *x)
{
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) x[i * n + j] += 1; // ROWS
}

KERNEL void transpose(long n, long tile, const double *from, double *to)
{
    for (long ii = 0; ii < n; ii += tile)
        for (long jj = 0; jj < n; jj += tile)
            for (long i = ii; i < ii + tile; i++)
                for (long j = jj; j < jj + tile; j++) to[i * n + j] = from[j * n + i]; // TRANSPOSE
}

KERNEL void smooth(long n, double *x)
{
    double level = 1;
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n; i++) x[i * n + j] = level = 0.5 * (level + x[i * n + j]) + 1;
}

KERNEL struct node *chase(struct node *at)
{
    for (long i = 0; i < 100000; i++) at = at->next; // CHASE
    return at;
}

KERNEL unsigned long spin(unsigned long x)
{
    for (long i = 0; i < 200000; i++) x = x * x + 1; // SPIN
    return x;
}

static void *spin_awhile(void *unused)
{
    FOR_SECONDS(0.15) spin(1);
    return unused;
}

static void family(char *self)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, spin_awhile, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    if (fork() == 0) {
        spin_awhile(NULL);
        execl(self, self, "spin", NULL);
    }
    wait(NULL);
}

static volatile sig_atomic_t handled;

static void count(int number)
{
    handled += number > 0;
}

// Alone, no wait here fails, and every signal arrives.
static int undisturbed(void)
{
    struct epoll_event event;
    const int waits = epoll_create1(0);
    signal(SIGRTMIN + 1, count);
    for (int i = 0; i < 100; i++) {
        spin(1);
        raise(SIGRTMIN + 1);
        if (fork() == 0) _exit(0);
        if (epoll_wait(waits, &event, 1, 2) != 0) return 1;
        wait(NULL);
    }
    return handled != 100;
}

int main(int argc, char **argv)
{
#define IS(mode) (argc > 1 && !strcmp(argv[1], mode))
    for (long i = 0; i < NODES; i++) nodes[i].next = &nodes[(5 * i + 1) % NODES];
    if (IS("columns") || IS("transpose") || IS("carry") || IS("stencil")) by_rows(N, grid), by_rows(N, other);
    if (IS("stencil")) FOR_SECONDS(0.3) stencil(N, (void *)grid, (void *)other);
    if (IS("columns")) FOR_SECONDS(0.3) by_columns(N, grid);
    if (IS("transpose")) FOR_SECONDS(0.3) transpose(N, N, grid, other);
    if (IS("carry")) FOR_SECONDS(0.3) smooth(N, grid);
    if (IS("healthy")) {
        FOR_SECONDS(0.1) by_rows(N, grid);
        FOR_SECONDS(0.1) by_columns(50, grid);
        FOR_SECONDS(0.1) transpose(N, 30, grid, other);
    }
    if (IS("split")) {
        FOR_SECONDS(0.45) spin(1);
        FOR_SECONDS(0.15) chase(nodes);
    }
    if (IS("spin")) spin_awhile(NULL);
    if (IS("family")) family(argv[0]);
    if (IS("undisturbed")) return undisturbed();
    if (IS("endless")) {
        spin_awhile(NULL);
        printf("%d\n", getpid());
        fflush(stdout);
        for (;;) spin(1), usleep(2000);
    }
    return 0;
}
