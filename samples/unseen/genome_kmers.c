// Counts the 21-letter words of a DNA sequence in a hash table with linear probing.
// Every probe waits for memory, though the later words are known; prefetch their slots.
#include "../kernels/harness.h"
#include <stdint.h>

enum { K = 21, AHEAD = 16 };

typedef struct {
    uint64_t word, count;
} Slot;

typedef struct {
    Slot *slots;
    uint64_t mask;
    long distinct;
} Table;

static inline uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9u;
    return x ^ x >> 32;
}

static inline uint64_t append(uint64_t word, uint8_t base)
{
    return (word << 2 | base) & ((UINT64_C(1) << 2 * K) - 1);
}

static inline void count_word(Table *table, uint64_t word)
{
    uint64_t at = mix(word) & table->mask;
    while (table->slots[at].count && table->slots[at].word != word) // HOT
        at = (at + 1) & table->mask;
    if (table->slots[at].count++ == 0) {
        table->slots[at].word = word;
        table->distinct++;
    }
}

KERNEL void before(const uint8_t *bases, long length, Table *table)
{
    uint64_t word = 0;
    for (long i = 0; i < length; i++) {
        word = append(word, bases[i]);
        if (i >= K - 1)
            count_word(table, word); // HOT
    }
}

KERNEL void after(const uint8_t *bases, long length, Table *table)
{
    uint64_t word = 0, coming = 0;
    for (long i = 0; i < AHEAD; i++)
        coming = append(coming, bases[i]);
    for (long i = 0; i < length; i++) {
        if (i + AHEAD < length) {
            coming = append(coming, bases[i + AHEAD]);
            __builtin_prefetch(&table->slots[mix(coming) & table->mask], 1);
        }
        word = append(word, bases[i]);
        if (i >= K - 1)
            count_word(table, word);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n, size = 64;
    uint8_t *bases = allocate(n, sizeof *bases);
    // The last quarter repeats the first.
    for (long i = 0; i < n; i++)
        bases[i] = mix(i % (n - n / 4)) & 3;
    while (size < n + n / 8)
        size *= 2;
    Table table = {allocate(size, sizeof(Slot)), size - 1, 0};
    for (long i = 0; i < size; i++)
        table.slots[i].word = UINT64_MAX;
    double start = now();
    (opt.after ? after : before)(bases, n, &table);
    double seconds = now() - start, sum = table.distinct;
    for (long i = 0; i < size; i++)
        sum += (1 + (i & 15)) * table.slots[i].count;
    report(sum, seconds);
    return 0;
}
