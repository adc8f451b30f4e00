// Counts the k-mers of a stream of reads in an open-addressed table, to estimate sequencing depth.
// Each probe waits for memory and then branches on what it finds; prefetch the slot of a later k-mer.
#include "harness.h"
#include <stdint.h>

enum { AHEAD = 16 };

typedef struct {
    uint64_t kmer, count;
} Slot;

typedef struct {
    uint64_t mask;
    Slot *slot;
} Table;

static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9u;
    return x ^ x >> 32;
}

static inline uint64_t record(Table *t, uint64_t kmer)
{
    uint64_t at = mix(kmer) & t->mask;
    while (t->slot[at].count && t->slot[at].kmer != kmer) // HOT
        at = (at + 1) & t->mask;
    t->slot[at].kmer = kmer;
    return ++t->slot[at].count;
}

// Each k-mer's depth so far is reported in stream order, so the stream cannot be sorted.
KERNEL void before(Table *t, const uint64_t *kmer, long count, double *depth)
{
    for (long i = 0; i < count; i++)
        depth[i] = record(t, kmer[i]); // HOT
}

KERNEL void after(Table *t, const uint64_t *kmer, long count, double *depth)
{
    for (long i = 0; i < count; i++) {
        if (i + AHEAD < count)
            __builtin_prefetch(&t->slot[mix(kmer[i + AHEAD]) & t->mask], 1);
        depth[i] = record(t, kmer[i]);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n, slots = 16;
    while (slots < 2 * n)
        slots *= 2;
    Table t = {slots - 1, allocate(slots, sizeof(Slot))};
    uint64_t *kmer = allocate(n, sizeof *kmer);
    double *depth = new_samples(n);
    // The reference genome goes in first, which also maps the table's pages.
    for (long i = 0; i < n; i++) {
        record(&t, mix(i));
        kmer[i] = mix(mix(n + i) % (n + n / 2));
    }
    double start = now();
    (opt.after ? after : before)(&t, kmer, n, depth);
    double seconds = now() - start;
    report(checksum(depth, n), seconds);
    return 0;
}
