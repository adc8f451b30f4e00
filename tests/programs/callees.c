// Reaches its work by one way from inside `solve`, and by the same way from outside.
// Usage: callees WAY [inlined|tail]
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

#define SECONDS 0.15

typedef void Way(Work *);

OPAQUE static void plain(Work *work) { work(SECONDS), STAY(); }

// No copy of the stack reaches past this frame.
OPAQUE static void large(Work *work)
{
    volatile char room[1 << 20];
    room[0] = 0, work(SECONDS), room[1] = room[0];
}

OPAQUE static void descend(Work *work, int depth)
{
    volatile char room[100];
    room[0] = 0, depth ? descend(work, depth - 1) : work(SECONDS), room[1] = room[0];
}
OPAQUE static void deep(Work *work) { descend(work, 1000), STAY(); }

// gcc finds this frame's caller through a pointer in memory.
OPAQUE static void realigned(Work *work)
{
    volatile int length = 10;
    volatile char aligned[64] __attribute__((aligned(64))), varying[length];
    aligned[0] = varying[0] = 0, work(SECONDS), varying[0] = aligned[0];
}

static Work *volatile pending;
static void handle(int signal) { pending(SECONDS), (void)signal; }
OPAQUE static void handler(Work *work) { pending = work, signal(SIGUSR1, handle), raise(SIGUSR1), STAY(); }

static int compare(const void *a, const void *b) { return pending(SECONDS), a < b; }
OPAQUE static void callback(Work *work) { pending = work, qsort((int[]){1, 2}, 2, sizeof(int), compare), STAY(); }

// The C library's own code inside, and the kernel's clock outside.
OPAQUE static void library(Work *work)
{
    volatile double x = 2;
    struct timespec time;
    for (const double end = cpu_seconds() + SECONDS; cpu_seconds() < end;)
        for (int i = 0; i < 10000; i++) x = work == wanted ? pow(x, 0.999) + 1 : clock_gettime(CLOCK_MONOTONIC, &time);
}

// It has neither unwind information nor a frame pointer.
void opaque(Work *work, double seconds);
__asm__(".text\n.type opaque, @function\nopaque: push %rbp\nxor %ebp, %ebp\ncall *%rdi\npop %rbp\nret\n.size opaque, . - opaque");
OPAQUE static void hidden(Work *work) { opaque(work, SECONDS), STAY(); }

OPAQUE static void region(Work *work)
{
#pragma omp parallel num_threads(2)
    work(SECONDS), STAY();
    STAY();
}

OPAQUE static void tasks(Work *work)
{
#pragma omp parallel num_threads(2)
#pragma omp master
    for (int i = 0; i < 10; i++) {
#pragma omp task
        work(SECONDS / 5), STAY();
    }
    STAY();
}

OPAQUE void solve(Way *way) { way(wanted), STAY(); }
OPAQUE void solve_by_jump(Way *way) { way(wanted); }
static inline __attribute__((always_inline)) void solve_inline(Way *way) { way(wanted), STAY(); }
OPAQUE void prepare(Way *way) { way(unwanted), STAY(), STAY(); }

int main(int argc, char **argv)
{
#define WAY(name) !strcmp(argv[1], #name) ? name:
    Way *const way = WAY(large) WAY(deep) WAY(realigned) WAY(handler) WAY(callback) WAY(library) WAY(hidden) WAY(region)
        WAY(tasks) plain;
    for (int round = 0; round < 2; round++) {
        prepare(way);
        if (argc < 3) solve(way);
        else if (!strcmp(argv[2], "tail")) solve_by_jump(way);
        else solve_inline(way);
    }
    return 0;
}
