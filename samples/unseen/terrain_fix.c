// Updates a submarine's belief in each candidate track from a series of quantised depth readings.
// Each reading takes one column of the table and needs the last total; store the table transposed.
#include "../kernels/harness.h"

enum { LEVELS = 2000, READINGS = 2400 };

typedef struct {
    long tracks;
    double *likelihood;
    int level[READINGS];
} Chart;

KERNEL void before(const Chart *chart, double *belief)
{
    double total = 1;
    for (int r = 0; r < READINGS; r++) {
        const double *seen = chart->likelihood + chart->level[r];
        const double keep = 0.98 / total, lost = 0.02 / chart->tracks;
        total = 0;
        for (long t = 0; t < chart->tracks; t++) {
            belief[t] = (keep * belief[t] + lost) * seen[t * LEVELS]; // HOT
            total += belief[t];
        }
    }
}

KERNEL void after(const Chart *chart, double *belief)
{
    double total = 1;
    for (int r = 0; r < READINGS; r++) {
        const double *seen = chart->likelihood + chart->level[r] * chart->tracks;
        const double keep = 0.98 / total, lost = 0.02 / chart->tracks;
        total = 0;
        for (long t = 0; t < chart->tracks; t++) {
            belief[t] = (keep * belief[t] + lost) * seen[t];
            total += belief[t];
        }
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Chart chart = {n, allocate(n * LEVELS, sizeof(double)), {0}};
    for (long i = 0; i < n * LEVELS; i++)
        chart.likelihood[i] = 0.1 + sample(opt.after ? i % n * LEVELS + i / n : i);
    for (int r = 0; r < READINGS; r++)
        chart.level[r] = (int)(LEVELS * sample((long)r * r));
    double *belief = new_samples(n);
    double start = now();
    (opt.after ? after : before)(&chart, belief);
    double seconds = now() - start;
    report(checksum(belief, n), seconds);
    return 0;
}
