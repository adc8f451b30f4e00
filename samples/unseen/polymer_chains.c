// Measures the radius of gyration of polymer chains that grew one monomer at a time.
// Each chain's monomers lie scattered over the heap; allocate them together, chain by chain.
#include "../kernels/harness.h"

enum { CHAINS = 2000, FRAMES = 4 };

typedef struct Monomer {
    double r[3], mass;
    struct Monomer *next;
} Monomer;

typedef struct {
    Monomer *head;
    long length;
} Chain;

static inline double gyration(const Chain *chain, double stretch)
{
    double mass = 0, x = 0, y = 0, z = 0, square = 0;
    for (const Monomer *m = chain->head; m; m = m->next) { // HOT
        const double along = stretch * m->r[0];            // HOT
        mass += m->mass;
        x += m->mass * along;
        y += m->mass * m->r[1];
        z += m->mass * m->r[2];
        square += m->mass * (along * along + m->r[1] * m->r[1] + m->r[2] * m->r[2]);
    }
    return mass > 0 ? square / mass - (x * x + y * y + z * z) / (mass * mass) : 0;
}

KERNEL void before(const Chain *melt, double *size)
{
    for (int frame = 0; frame < FRAMES; frame++)
        for (int c = 0; c < CHAINS; c++)
            size[frame * CHAINS + c] = gyration(&melt[c], 1 + 0.1 * frame); // HOT
}

KERNEL void after(const Chain *pooled, double *size)
{
    for (int frame = 0; frame < FRAMES; frame++)
        for (int c = 0; c < CHAINS; c++)
            size[frame * CHAINS + c] = gyration(&pooled[c], 1 + 0.1 * frame);
}

static int growing_chain(unsigned long event)
{
    event *= 0x9e3779b97f4a7c15ul;
    event ^= event >> 31;
    return (event * 0xbf58476d1ce4e5b9ul >> 33) % CHAINS;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    static Chain melt[CHAINS];
    static Monomer *pool[CHAINS];
    static double size[FRAMES * CHAINS];
    for (long e = 0; e < opt.n; e++)
        melt[growing_chain(e)].length++;
    for (int c = 0; opt.after && c < CHAINS; c++)
        pool[c] = allocate(melt[c].length + 1, sizeof(Monomer));
    for (long e = 0; e < opt.n; e++) {
        const int c = growing_chain(e);
        Monomer *m = opt.after ? pool[c]++ : allocate(1, sizeof *m), *end = melt[c].head;
        for (int d = 0; d < 3; d++)
            m->r[d] = (end ? end->r[d] : 0) + sample(3 * e + d) - 0.5;
        m->mass = e % 5 ? 28 : 104;
        m->next = end;
        melt[c].head = m;
    }
    double start = now();
    (opt.after ? after : before)(melt, size);
    double seconds = now() - start;
    report(checksum(size, FRAMES * CHAINS), seconds);
    return 0;
}
