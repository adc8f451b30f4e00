// OpenMP regions: correct ones of every kind, and three with a dependence, whose writes are marked.
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define REGION __attribute__((noinline)) void

enum { N = 1200 };

double a[N], b[N], sum, top, pairs[2 * N];
volatile double scratch[N];
long bins[4], last, own;
int found;
atomic_int flag;
#pragma omp threadprivate(own)

REGION carried(void)
{
#pragma omp parallel for reduction(+ : sum)
    for (int i = 1; i < N; i++) {
        a[i] = 0.5 * a[i - 1] + 1; // RACE
        sum += b[i];
    }
}

REGION unguarded_count(void)
{
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < N; i++) b[i] = i;
#pragma omp for
        for (int i = 0; i < N; i++) bins[(int)b[i] % 4]++; // RACE
    }
}

REGION missing_barrier(void)
{
#pragma omp parallel
    {
#pragma omp for nowait
        for (int i = 0; i < N; i++) scratch[i] = i; // RACE
#pragma omp for
        for (int i = 0; i < N; i++) b[i] = scratch[N - 1 - i];
    }
}

REGION reductions(void)
{
    double local = 0;
#pragma omp parallel for reduction(+ : local)
    for (int i = 0; i < N; i++) local += a[i];
#pragma omp parallel for reduction(+ : sum, bins[:4]) reduction(max : top)
    for (int i = 0; i < N; i++) sum += a[i], bins[i % 4]++, top = a[i] > top ? a[i] : top;
    sum += local;
}

REGION critical_sections(void)
{
#pragma omp parallel for
    for (int i = 0; i < N; i++)
        if (b[i] + i > top) {
#pragma omp critical
            if (b[i] + i > top) top = b[i] + i;
        }
#pragma omp parallel for ordered
    for (int i = 1; i < N; i++) {
#pragma omp ordered
        a[i] += a[i - 1] / 2;
    }
}

REGION atomics(void)
{
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
#pragma omp atomic
        sum += a[i];
#pragma omp atomic
        bins[i % 4]++;
    }
#pragma omp parallel for
    for (int i = 0; i < N; i++) {
        int seen;
#pragma omp atomic read
        seen = found;
        b[i] = seen;
#pragma omp atomic write
        found = i;
    }
}

REGION locks(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static atomic_flag spin = ATOMIC_FLAG_INIT;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel for
    for (int i = 0; i < 40; i++) omp_set_lock(&lock), sum += a[i], omp_unset_lock(&lock);
#pragma omp parallel for
    for (int i = 0; i < 40; i++) pthread_mutex_lock(&mutex), sum += a[i], pthread_mutex_unlock(&mutex);
#pragma omp parallel for
    for (int i = 0; i < 40; i++) {
        while (atomic_flag_test_and_set(&spin)) {}
        sum += a[i];
        atomic_flag_clear_explicit(&spin, memory_order_release);
    }
    omp_destroy_lock(&lock);
}

REGION flags(void)
{
#pragma omp parallel
    if (omp_get_thread_num() == 0) {
        top = 7;
        atomic_store_explicit(&flag, 1, memory_order_release);
    } else {
        while (!atomic_load_explicit(&flag, memory_order_acquire)) {}
        b[omp_get_thread_num()] = top;
    }
#pragma omp parallel
    if (omp_get_thread_num() == 0) {
        top = 8;
        flag = 2;
    } else {
        while (flag != 2) {}
        b[omp_get_thread_num()] = top;
    }
}

REGION barriers(void)
{
#pragma omp parallel
    for (int step = 0; step < 3; step++) {
#pragma omp for
        for (int i = 0; i < N; i++) a[i] = b[N - 1 - i];
#pragma omp for schedule(dynamic, 50)
        for (int i = 0; i < N; i++) b[i] = a[N - 1 - i] + top;
#pragma omp single
        top = b[step];
#pragma omp master
        sum = top;
#pragma omp barrier
        pairs[omp_get_thread_num()] = sum;
    }
}

REGION private_copies(void)
{
    double offset = 3, table[16] = {1};
#pragma omp parallel for firstprivate(offset, table) lastprivate(offset, last) copyin(own)
    for (int i = 0; i < N; i++) {
        volatile double on_stack = a[i];
        table[i % 16] += on_stack, offset += table[(i + 1) % 16], own++;
        b[i] = offset, last = i;
    }
#pragma omp parallel for
    for (int i = 0; i < 40; i++) {
        volatile char *block = malloc(1 << 20);
        block[0] = 1, b[i] = block[0];
        free((void *)block);
    }
    sum += offset;
}

REGION tasks(void)
{
#pragma omp parallel
#pragma omp single
    for (int i = 1; i < 20; i++) {
#pragma omp task depend(in : a[i - 1]) depend(out : a[i])
        a[i] = a[i - 1] + 1;
    }
}

// A vectorized loop may load the odd elements too, and drop them.
REGION red_and_black(void)
{
#pragma omp parallel for
    for (int i = 0; i < N - 8; i++) pairs[2 * i + 1] = pairs[2 * i] + pairs[2 * i + 8];
}

REGION triangle(void)
{
#pragma omp parallel for // TRIANGLE
    for (int i = 0; i < N; i++)
        for (int j = 0; j < i; j++) scratch[i] = j;
}

REGION square(void)
{
#pragma omp parallel for // SQUARE
    for (int i = 0; i < N; i++)
        for (int j = 0; j < 100; j++) scratch[i] = j;
}

int main(void)
{
    void (*const regions[])(void) = {
        square, reductions, critical_sections, atomics,       locks,   flags,           barriers,
        tasks,  triangle,   private_copies,    red_and_black, carried, unguarded_count, missing_barrier,
    };
    for (size_t i = 0; i < sizeof regions / sizeof *regions; i++) regions[i]();
    printf("%g\n", sum + top + last);
    return 0;
}
