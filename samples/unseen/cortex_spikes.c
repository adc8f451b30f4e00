// Simulates a sheet of integrate-and-fire neurons, delivering each spike to all of its targets.
// The weights are stored by target, so a spike reads a column picked by the data; transpose the weights.
#include "../kernels/harness.h"

enum { NEURONS = 960 };

typedef struct {
    double potential[NEURONS], drive[NEURONS], fired[NEURONS];
    int spikes[NEURONS];
} Sheet;

// Leaks and drives every neuron, and lists those that fire.
static int integrate(Sheet *s)
{
    int count = 0;
    for (int i = 0; i < NEURONS; i++) {
        s->potential[i] = 0.95 * s->potential[i] + s->drive[i];
        if (s->potential[i] > 1) {
            s->potential[i] = 0;
            s->fired[i] += 1;
            s->spikes[count++] = i;
        }
    }
    return count;
}

KERNEL void before(Sheet *s, const double (*weight)[NEURONS], long steps)
{
    for (long step = 0; step < steps; step++) {
        const int count = integrate(s);
        for (int k = 0; k < count; k++) {
            const int source = s->spikes[k];
            for (int target = 0; target < NEURONS; target++)
                s->potential[target] += weight[target][source]; // HOT
        }
    }
}

KERNEL void after(Sheet *s, const double (*weight)[NEURONS], long steps)
{
    double(*outgoing)[NEURONS] = allocate(NEURONS, sizeof *outgoing);
    for (int source = 0; source < NEURONS; source++)
        for (int target = 0; target < NEURONS; target++)
            outgoing[source][target] = weight[target][source];
    for (long step = 0; step < steps; step++) {
        const int count = integrate(s);
        for (int k = 0; k < count; k++) {
            const int source = s->spikes[k];
            for (int target = 0; target < NEURONS; target++)
                s->potential[target] += outgoing[source][target];
        }
    }
    free(outgoing);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Sheet *sheet = allocate(1, sizeof *sheet);
    double *weight = allocate(NEURONS * NEURONS, sizeof *weight);
    for (long i = 0; i < NEURONS * NEURONS; i++)
        weight[i] = 0.004 * (sample(i) - 0.5);
    for (int i = 0; i < NEURONS; i++) {
        sheet->potential[i] = sample(i);
        sheet->drive[i] = 0.07 + 0.06 * sample(7 * i + 3);
    }
    double start = now();
    (opt.after ? after : before)(sheet, (const double(*)[NEURONS])weight, opt.n);
    double seconds = now() - start;
    report(checksum(sheet->potential, NEURONS) + checksum(sheet->fired, NEURONS), seconds);
    return 0;
}
