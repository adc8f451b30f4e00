// Sieves an interval for smooth values of a polynomial, adding the logarithm of each prime at its two roots.
// Every prime strides over the whole interval, which no cache holds; tile the interval.
#include "../kernels/harness.h"
#include <stdint.h>

enum { SMALLEST = 150, LARGEST = 1200, BLOCK = 32768 };

typedef struct {
    long next[2];
    int prime;
    uint8_t log;
} Factor;

// Marks the multiples below `end`, and remembers where to go on.
static void sieve_factor(uint8_t *score, long end, Factor *f)
{
    const long step = f->prime;
    const uint8_t weight = f->log;
    for (int root = 0; root < 2; root++) {
        long x = f->next[root];
        for (; x < end; x += step)
            score[x] += weight; // HOT
        f->next[root] = x;
    }
}

KERNEL void before(uint8_t *score, long length, Factor *base, int factors)
{
    for (int f = 0; f < factors; f++)
        sieve_factor(score, length, &base[f]); // HOT
}

KERNEL void after(uint8_t *score, long length, Factor *base, int factors)
{
    for (long first = 0; first < length; first += BLOCK) {
        const long end = first + BLOCK < length ? first + BLOCK : length;
        for (int f = 0; f < factors; f++)
            sieve_factor(score, end, &base[f]);
    }
}

static bool is_prime(int p)
{
    for (int d = 2; d * d <= p; d++)
        if (p % d == 0)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Factor *base = allocate(LARGEST, sizeof *base);
    int factors = 0;
    for (int p = SMALLEST; p < LARGEST; p++)
        if (is_prime(p)) {
            const long root = 1 + (p / 2 - 1) * sample(p);
            base[factors++] = (Factor){{root, p - root}, p, 32 - __builtin_clz(p)};
        }
    const long words = (opt.n + 7) / 8;
    uint64_t *packed = allocate(words, sizeof *packed);
    for (long w = 0; w < words; w++)
        packed[w] = w & 3;
    double start = now();
    (opt.after ? after : before)((uint8_t *)packed, opt.n, base, factors);
    double seconds = now() - start;
    double sum = 0;
    for (long w = 0; w < words; w++)
        sum += (1 + (w & 15)) * (double)(packed[w] % 65521);
    report(sum, seconds);
    return 0;
}
