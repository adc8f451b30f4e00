// A vector loop that leaves a mark each time it runs. With -DCLONES or -DASK, it is chosen to suit the CPU.
#include <stdio.h>
#include <time.h>

enum { N = 4096 };
double x[N], y[N];

#define SCALE(name) __attribute__((noinline)) void name(double a) { for (int i = 0; i < N; i++) y[i] += a * x[i]; }

#if defined CLONES
__attribute__((target_clones("avx512f", "default")))
#elif defined ASK
__attribute__((target("avx512f"))) SCALE(wide_scale)
#endif
SCALE(scale) // VECTOR

int main(int argc, char **argv)
{
    puts(argv[0]);
    fflush(stdout);
    do {
#ifdef ASK
        if (__builtin_cpu_supports("avx512f")) wide_scale(2);
#endif
        for (int i = 0; i < 50; i++) scale(2);
    } while (argc > 1 && clock() < CLOCKS_PER_SEC / 5);
    return 0;
}
