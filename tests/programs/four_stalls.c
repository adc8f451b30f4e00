// Two walks along scattered rings that cost the same, a walk down the columns of a matrix, and false sharing.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline, noipa))
enum { NODES = 1 << 20, STEPS = 2 * NODES, SIDE = 1500 };

static long first[NODES], second[NODES];
static double matrix[SIDE][SIDE];

KERNEL static long walk_first(void)
{
    long at = 0;
    for (long step = 0; step < STEPS; step++) at = first[at];
    return at;
}

KERNEL static long walk_second(void)
{
    long at = 0;
    for (long step = 0; step < STEPS; step++) at = second[at];
    return at;
}

KERNEL static void scale(void)
{
    for (long column = 0; column < SIDE; column++)
        for (long row = 0; row < SIDE; row++) matrix[row][column] = 2 * matrix[row][column] + 1;
}

static pthread_barrier_t both;

static void *count(void *counter)
{
    // Under Valgrind, the first could otherwise finish before the second is created.
    pthread_barrier_wait(&both);
    for (long step = 0; step < STEPS / 2; step++) __atomic_fetch_add((long *)counter, 1, __ATOMIC_RELAXED);
    return NULL;
}

int main(void)
{
    static _Alignas(64) long counters[2];
    pthread_t threads[2];
    pthread_barrier_init(&both, NULL, 2);
    for (int each = 0; each < 2; each++) pthread_create(&threads[each], NULL, count, &counters[each]);
    for (int each = 0; each < 2; each++) pthread_join(threads[each], NULL);

    for (long node = 0; node < NODES; node++) first[node] = second[node] = (node * 1664525 + 1013904223) % NODES;
    for (int round = 0; round < 4; round++) scale();
    printf("%ld %ld %g\n", walk_first(), walk_second(), matrix[3][4]);
    return EXIT_SUCCESS;
}
