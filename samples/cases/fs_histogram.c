// OpenMP threads count an image's pixels by brightness, each in its own element of a packed array.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))

enum { MAX_THREADS = 1024, PASSES = 200 };

struct histogram { unsigned bins[4]; };
struct padded_histogram { _Alignas(64) unsigned bins[4]; };
_Alignas(64) struct histogram packed[MAX_THREADS];
struct padded_histogram spaced[MAX_THREADS];

KERNEL void before(long n, const unsigned char *pixels)
{
#pragma omp parallel
    {
        unsigned *mine = packed[omp_get_thread_num()].bins;
#pragma omp for
        for (long i = 0; i < n; i++) mine[pixels[i] / 64]++; // HOT
    }
}

KERNEL void after(long n, const unsigned char *pixels)
{
#pragma omp parallel
    {
        unsigned *mine = spaced[omp_get_thread_num()].bins;
#pragma omp for
        for (long i = 0; i < n; i++) mine[pixels[i] / 64]++;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "before") && strcmp(argv[1], "after")) || atol(argv[2]) < 8) {
        fprintf(stderr, "usage: %s before|after N   (N >= 8)\n", argv[0]);
        return 2;
    }
    const int use_after = !strcmp(argv[1], "after");
    const long n = atol(argv[2]);
    unsigned char *pixels = malloc(n);
    if (!pixels || omp_get_max_threads() > MAX_THREADS) return 1;
    for (long i = 0; i < n; i++) pixels[i] = rand();

    const double start = omp_get_wtime();
    for (int pass = 0; pass < PASSES; pass++) (use_after ? after : before)(n, pixels);
    const double seconds = omp_get_wtime() - start;

    double total = 0;
    for (int t = 0; t < MAX_THREADS; t++)
        for (int bin = 0; bin < 4; bin++) total += (bin + 1.0) * (packed[t].bins[bin] + spaced[t].bins[bin]);
    printf("checksum %.12e\n", total);
    fprintf(stderr, "kernel_s %.6f\n", seconds);
    return 0;
}
