// Calls that can be told apart: call number k of each function below makes 1000 k stores, on its marked line.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UNIT = 1000, SIDE = 400 };
static volatile long cells[16 * UNIT];
static volatile int calls = 6, has_rung;
static double grid[SIDE][SIDE];
static jmp_buf back;

#define APART __attribute__((noinline))

APART void fill(int k)
{
    for (int i = 0; i < k * UNIT; i++) cells[i] = i; // FILL
}

APART void step(int k)
{
    fill(k);
    cells[0] = 0;
}

__attribute__((always_inline)) static inline void inlined(int k)
{
    for (int i = 0; i < k * UNIT; i++) cells[i] = k; // INLINED
    for (int i = 0; i < k * UNIT; i++) cells[i] = 0;
}

__attribute__((always_inline)) static inline void tiny(int k) { cells[k] = k; }

APART void recur(int k)
{
    if (k > 1) recur(k - 1);
    fill(1);
    cells[0] = 0;
}

APART void escape(int k)
{
    fill(k);
    longjmp(back, 1);
}

APART void touch(int k)
{
    cells[k % UNIT] = k; // TOUCH
}

APART void region_part(int k)
{
    fill(k);
    cells[0] = 0;
}

APART void region(int k)
{
#pragma omp parallel num_threads(2)
    region_part(k);
}

APART void other_region(void)
{
#pragma omp parallel num_threads(2)
    fill(10);
}

APART void columns(double (*field)[SIDE])
{
    for (int x = 0; x < SIDE; x++)
        for (int y = 0; y < SIDE; y++) field[y][x] += 1; // COLUMNS
}

__attribute__((always_inline)) static inline void column(int x)
{
    for (int y = 0; y < SIDE; y++) grid[y][x] += 1;
}

APART void each_column(void)
{
    for (int x = 0; x < SIDE; x++) column(x);
}

// gcc -O3 moves the caller's loop inward, and clang unrolls it.
__attribute__((always_inline)) static inline void add(int k)
{
    for (int x = 0; x < SIDE; x++)
        for (int y = 0; y < SIDE; y++) grid[y][x] += k;
}

APART void call_add(void)
{
    for (int k = 1; k <= 3; k++) add(k);
}

static void ring(int number) { has_rung = number; }

APART void *allocate(size_t bytes)
{
    void *block = calloc(1, bytes);
    if (!block) abort();
    return block;
}

static void *on_thread(void *k)
{
    step((int)(long)k);
    return NULL;
}

APART void call_inlined(void)
{
    for (int k = 1; k <= calls; k++) inlined(k);
}

APART void call_tiny(void)
{
    for (int k = 0; k < calls; k++) tiny(k);
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "step";
#define IS(name) (strcmp(how, name) == 0)
    double (*field)[SIDE] = allocate(sizeof grid); // FIELD
    if (IS("inlined")) call_inlined();
    if (IS("add")) call_add();
    if (IS("tiny")) call_tiny();
    if (IS("touch"))
        for (int k = 0; k < 100000; k++) touch(k);
    if (IS("column")) each_column();
    for (int k = 0; IS("often") && k < 2000; k++) columns(field);
    if (IS("spin"))
        for (signal(SIGALRM, ring), alarm(4); !has_rung;) columns(field);
    for (volatile int k = 1; k <= calls; k++) {
        pthread_t thread;
        if (IS("step")) step(k);
        if (IS("recur")) recur(k);
        if (IS("escape") && !setjmp(back)) escape(k);
        if (IS("region")) other_region(), region(k);
        if (IS("columns")) columns(field);
        if (IS("thread") && !pthread_create(&thread, NULL, on_thread, (void *)(long)k)) pthread_join(thread, NULL);
        if (IS("fork")) {
            if (k == 3 && fork() > 0) wait(NULL), exit(0);
            step(k);
        }
        // A long time passes without the function.
        if (IS("gaps")) {
            step(k);
            for (int round = 0; round < (k == 2 ? 4000 : 0); round++) fill(16);
        }
        if (IS("sleep")) {
            if (k == 3 || k == 5) sleep(3);
            step(k);
        }
    }
    puts("ended");
    return argc > 2 ? atoi(argv[2]) : 0;
}
