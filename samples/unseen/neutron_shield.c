// Attenuates a bank of neutrons, in order, with cross sections from a fine table over energy.
// Each lookup lands far from the last and long arithmetic follows it; prefetch a later neutron's entry.
#include "../kernels/harness.h"

typedef struct { double scatter, capture; } Section;
typedef struct { double energy, weight; } Neutron;
typedef struct { Section *entry; long points; } Table;

static inline const Section *lookup(const Table *table, double energy)
{
    return table->entry + (long)(energy * (table->points - 1));
}

static inline double collide(Neutron *p, const Section *s)
{
    double depth = s->scatter + s->capture; // HOT
    double escape = 1;
    for (int term = 14; term > 0; term--)
        escape = 1 - 0.07 * depth * escape;
    double lost = p->weight * (1 - escape) * s->capture;
    p->weight -= lost;
    return lost;
}

KERNEL double before(const Table *table, Neutron *bank, long count)
{
    double heating = 0;
    for (Neutron *p = bank; p < bank + count; p++)
        heating += p->energy * collide(p, lookup(table, p->energy)); // HOT
    return heating;
}

KERNEL double after(const Table *table, Neutron *bank, long count)
{
    double heating = 0;
    for (Neutron *p = bank; p < bank + count; p++) {
        if (bank + count - p > 24)
            __builtin_prefetch(lookup(table, p[24].energy));
        heating += p->energy * collide(p, lookup(table, p->energy));
    }
    return heating;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Table table = {allocate(6 * n, sizeof(Section)), 6 * n};
    for (long i = 0; i < table.points; i++)
        table.entry[i] = (Section){sample(i), sample(i + 11)};
    Neutron *bank = allocate(n, sizeof *bank);
    unsigned long state = 1;
    for (long i = 0; i < n; i++) {
        state = state * 6364136223846793005ul + 1442695040888963407ul;
        bank[i] = (Neutron){(state >> 11) * 0x1p-53, 1};
    }
    double start = now();
    double heating = (opt.after ? after : before)(&table, bank, n);
    report(heating, now() - start);
    return 0;
}
