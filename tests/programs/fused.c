// Each sign of a fused multiply-add, in both precisions. The sums nearly cancel, so a rounded product would show.
#include <math.h>
#include <stdio.h>

enum { N = 64 };

#define SIGNS(name, type, fused)                                                                  \
    __attribute__((noinline)) void name(void)                                                     \
    {                                                                                             \
        static type a[N], b[N], c[N], results[4][N];                                              \
        for (int i = 0; i < N; i++)                                                               \
            a[i] = (type)1 / (i + 3), b[i] = i * i + (type)0.1, c[i] = i ? a[i] * b[i] : INFINITY; \
        __asm__("" ::: "memory");                                                                 \
        for (int i = 0; i < N; i++) {                                                             \
            results[0][i] = fused(a[i], b[i], c[i]), results[1][i] = fused(a[i], b[i], -c[i]);    \
            results[2][i] = fused(-a[i], b[i], c[i]), results[3][i] = fused(-a[i], b[i], -c[i]);  \
        }                                                                                         \
        for (int i = 0; i < 4 * N; i++)                                                           \
            printf("%a\n", results[i / N][i % N] + 0.0);                                          \
    }

SIGNS(in_doubles, double, fma)
SIGNS(in_singles, float, fmaf)

int main(void)
{
    in_doubles();
    in_singles();
}
