// A loop that makes exactly two loads an iteration, and one inlined into its caller.
#include <stdlib.h>

enum { N = 10000 };
volatile long left[N], right[N], other[N];

__attribute__((noinline)) long sum_pair(void)
{
    long sum = 0;
    for (int i = 0; i < N; i++) sum += left[i] + right[i]; // PAIR
    return sum;
}

__attribute__((always_inline)) static inline void fill_inlined(void)
{
    for (int i = 0; i < N; i++) other[i] = i; // INLINED
}

__attribute__((noinline)) long outer(void)
{
    const long sum = sum_pair();
    other[0] = sum; // OUTER
    return sum;
}

int main(int argc, char **argv)
{
    long sum = 0;
    for (long repeats = argc > 1 ? atol(argv[1]) : 1; repeats > 0; repeats--) sum += sum_pair();
    fill_inlined();
    return sum + outer();
}
