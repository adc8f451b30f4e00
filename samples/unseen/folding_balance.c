// Imposes detailed balance on the transition rates between the conformations of a folding peptide.
// Each pair touches a row and a column, so no loop order suits both; tile the triangle.
#include "../kernels/harness.h"

enum { TILE = 8 };

typedef struct {
    long states;
    double *rate, *population;
} Model;

static inline void balance(Model *m, long from, long to)
{
    double *forward = &m->rate[from * m->states + to], *backward = &m->rate[to * m->states + from];
    double p = m->population[from], q = m->population[to];
    double shared = (p * *forward + q * *backward) / (p + q); // HOT
    *forward = shared * q;
    *backward = shared * p; // HOT
}

KERNEL void before(Model *m)
{
    for (long from = 0; from < m->states; from++) {
        m->rate[from * m->states + from] = 0;
        for (long to = 0; to < from; to++)
            balance(m, from, to); // HOT
    }
}

KERNEL void after(Model *m)
{
    long n = m->states;
    for (long s = 0; s < n; s++)
        m->rate[s * n + s] = 0;
    for (long first = 0; first < n; first += TILE)
        for (long left = 0; left <= first; left += TILE)
            for (long from = first; from < first + TILE && from < n; from++)
                for (long to = left; to < left + TILE && to < from; to++)
                    balance(m, from, to);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Model m = {n, new_samples(n * n), new_samples(n)};
    for (long s = 0; s < n; s++)
        m.population[s] += 0.1;
    double start = now();
    (opt.after ? after : before)(&m);
    double seconds = now() - start;
    report(checksum(m.rate, n * n), seconds);
    return 0;
}
