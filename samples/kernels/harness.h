// Command line, test data, timing and output shared by the C and C++ kernels.
#ifndef HARNESS_H
#define HARNESS_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Keeps a kernel a function of its own, compiled without knowledge of its arguments.
#ifdef __clang__
#define KERNEL __attribute__((noinline))
#else
#define KERNEL __attribute__((noinline, noipa))
#endif

typedef struct {
    bool after;
    long n;
} Options;

static inline Options parse_options(int argc, char **argv)
{
    if (argc == 3) {
        char *end;
        Options opt = {strcmp(argv[1], "after") == 0, strtol(argv[2], &end, 10)};
        if ((opt.after || strcmp(argv[1], "before") == 0) && !*end && opt.n >= 16 && opt.n <= 100000000)
            return opt;
    }
    fprintf(stderr, "usage: %s before|after N   (16 <= N <= 100000000)\n", argv[0]);
    exit(2);
}

// Zeroed memory, or exit.
static inline void *allocate(long count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        fprintf(stderr, "out of memory: try a smaller N\n");
        exit(1);
    }
    return memory;
}

// A repeatable value in [0, 1) that looks random.
static inline double sample(long i)
{
    return (((unsigned)i * 2654435761u) >> 22) / 1024.0;
}

static inline double *new_samples(long count)
{
    double *x = (double *)allocate(count, sizeof *x);
    for (long i = 0; i < count; i++)
        x[i] = sample(i);
    return x;
}

// Weighted by position, so that moving a value changes the sum.
static inline double checksum(const double *x, long count)
{
    double sum = 0;
    for (long i = 0; i < count; i++)
        sum += (1 + (i & 15)) * x[i] * x[i];
    return sum;
}

static inline double now(void)
{
    struct timespec t;
    timespec_get(&t, TIME_UTC);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

static inline void report(double sum, double seconds)
{
    printf("checksum %.12e\n", sum);
    fprintf(stderr, "kernel_s %.6f\n", seconds);
}

#endif
