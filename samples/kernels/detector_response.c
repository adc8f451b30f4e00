// Scores events against a table of each sensor's response to each energy, and adapts the gains as it goes.
// Problem: an event's energy picks a column, which no order of the loops can walk along. Fix: transpose the table.
#include "harness.h"

enum { SENSORS = 60, EVENTS = 100000 };

KERNEL void before(long bins, const float *response, const int *energy, float *gain, double *score)
{
    for (long e = 0; e < EVENTS; e++) {
        float sum = 0;
        for (long s = 0; s < SENSORS; s++)
            sum += gain[s] * response[s * bins + energy[e]]; // HOT
        score[e] = gain[e % SENSORS] = 1 / (1 + sum);
    }
}

KERNEL void after(const float *response, const int *energy, float *gain, double *score)
{
    for (long e = 0; e < EVENTS; e++) {
        float sum = 0;
        for (long s = 0; s < SENSORS; s++)
            sum += gain[s] * response[energy[e] * (long)SENSORS + s];
        score[e] = gain[e % SENSORS] = 1 / (1 + sum);
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long bins = opt.n;
    float *response = allocate(SENSORS * bins, sizeof *response), gain[SENSORS];
    int *energy = allocate(EVENTS, sizeof *energy);
    double *score = allocate(EVENTS, sizeof *score);
    for (long s = 0; s < SENSORS; s++) {
        gain[s] = sample(s);
        for (long b = 0; b < bins; b++)
            response[opt.after ? b * SENSORS + s : s * bins + b] = sample(s + b);
    }
    for (long e = 0; e < EVENTS; e++)
        energy[e] = (e * e * 2654435761ul >> 8) % bins;
    const double start = now();
    for (int pass = 0; pass < 4; pass++)
        opt.after ? after(response, energy, gain, score) : before(bins, response, energy, gain, score);
    const double seconds = now() - start;
    report(checksum(score, EVENTS), seconds);
}
