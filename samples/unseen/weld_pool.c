// Advances the elements near a welding torch by one step: heating, melting, then thermal strain.
// Three routines each walk the same list of scattered elements; fuse their loops.
#include "../kernels/harness.h"

typedef struct {
    double enthalpy, exposure, capacity, temperature, liquid, expansion, strain, peak;
} Element;

typedef struct {
    Element *elements;
    const int *active;
    long active_count;
} Mesh;

static inline void heat(Element *e, double energy)
{
    e->enthalpy += energy * e->exposure; // HOT
}

static inline void melt(Element *e)
{
    e->temperature = e->enthalpy * e->capacity; // HOT
    e->liquid = 0.25 * e->temperature * e->temperature; // HOT
}

static inline void expand(Element *e)
{
    e->strain += e->expansion * e->temperature * (1 - e->liquid); // HOT
}

static void heat_zone(const Mesh *m, double energy)
{
    for (long a = 0; a < m->active_count; a++)
        heat(&m->elements[m->active[a]], energy); // HOT
}

static void melt_zone(const Mesh *m)
{
    for (long a = 0; a < m->active_count; a++)
        melt(&m->elements[m->active[a]]); // HOT
}

static void expand_zone(const Mesh *m)
{
    for (long a = 0; a < m->active_count; a++)
        expand(&m->elements[m->active[a]]); // HOT
}

KERNEL void before(const Mesh *m, double energy)
{
    heat_zone(m, energy); // HOT
    melt_zone(m); // HOT
    expand_zone(m); // HOT
}

KERNEL void after(const Mesh *m, double energy)
{
    for (long a = 0; a < m->active_count; a++) {
        Element *e = &m->elements[m->active[a]];
        heat(e, energy);
        melt(e);
        expand(e);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Element *elements = allocate(n, sizeof *elements);
    int *active = allocate(n, sizeof *active);
    long count = 0;
    for (long i = 0; i < n; i++) {
        elements[i] = (Element){sample(i), sample(i + 1), sample(i + 2), 0, 0, sample(i + 3), 0, 0};
        if (sample(i * (i >> 3)) < 0.5)
            active[count++] = i;
    }
    double start = now();
    (opt.after ? after : before)(&(Mesh){elements, active, count}, 0.8);
    double seconds = now() - start;
    double sum = 0;
    for (long i = 0; i < n; i++)
        sum += (1 + (i & 15)) * elements[i].strain;
    report(sum, seconds);
    return 0;
}
