// Carries the water that a crop's roots take up from each tip to its crown, day after day.
// The roots grew at once, so their segments are mixed in the heap; allocate each root from its own pool.
#include "../kernels/harness.h"
#include <stdint.h>

enum { ROOTS = 2000, DAYS = 5 };

typedef struct Segment {
    struct Segment *parent;
    double surface, leak, flow;
} Segment;

typedef struct {
    Segment *tip, *pool;
    long length;
} Root;

static double draw_water(const Root *root, double moisture)
{
    double flow = 0;
    for (Segment *s = root->tip; s; s = s->parent) { // HOT
        flow = flow * (1 - s->leak) + moisture * s->surface; // HOT
        s->flow = flow; // HOT
    }
    return flow;
}

static inline void water_crop(const Root *roots, double *uptake)
{
    for (int day = 0; day < DAYS; day++)
        for (int r = 0; r < ROOTS; r++)
            uptake[r] += draw_water(&roots[r], 1 / (1 + 0.001 * uptake[r])); // HOT
}

// Picks a root that is still shorter than the limit.
static Root *next_to_grow(Root *roots, long limit, uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    long r = (*state >> 33) % ROOTS;
    while (roots[r].length == limit)
        r = (r + 1) % ROOTS;
    return &roots[r];
}

static void extend(Root *root, Segment *s, long serial)
{
    *s = (Segment){root->tip, sample(serial), 0.01 * sample(serial + 1), 0};
    root->tip = s;
    root->length++;
}

KERNEL void before(Root *roots, long length, double *uptake)
{
    uint64_t state = 1;
    for (long i = 0; i < ROOTS * length; i++) {
        Root *root = next_to_grow(roots, 2 * length, &state);
        extend(root, allocate(1, sizeof(Segment)), i);
    }
    water_crop(roots, uptake); // HOT
}

KERNEL void after(Root *roots, long length, double *uptake)
{
    uint64_t state = 1;
    for (long i = 0; i < ROOTS * length; i++) {
        Root *root = next_to_grow(roots, 2 * length, &state);
        if (!root->pool)
            root->pool = allocate(2 * length, sizeof(Segment));
        extend(root, &root->pool[root->length], i);
    }
    water_crop(roots, uptake);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Root *roots = allocate(ROOTS, sizeof *roots);
    double *uptake = allocate(ROOTS, sizeof *uptake);
    double start = now();
    (opt.after ? after : before)(roots, opt.n, uptake);
    double seconds = now() - start;
    report(checksum(uptake, ROOTS), seconds);
    return 0;
}
