// Aligns the frames of a recorded birdsong with a left-to-right hidden Markov model, by Viterbi's method.
// Each frame reads the column of its symbol in the table of emission costs; store the table by symbol.
#include "../kernels/harness.h"

enum { STATES = 2500, SYMBOLS = 1500 };

static const double stay_cost = 0.1, advance_cost = 0.2;

static inline double cheaper(double stay, double advance)
{
    stay += stay_cost;
    advance += advance_cost;
    return stay < advance ? stay : advance;
}

static inline void swap(double **a, double **b)
{
    double *old = *a;
    *a = *b;
    *b = old;
}

KERNEL double *before(const double *emission, const int *song, long frames, double *last, double *next)
{
    for (long f = 0; f < frames; f++) {
        const int symbol = song[f];
        for (long s = 0; s < STATES; s++)
            next[s + 1] = cheaper(last[s + 1], last[s]) + emission[s * SYMBOLS + symbol]; // HOT
        swap(&last, &next);
    }
    return last;
}

KERNEL double *after(const double *emission, const int *song, long frames, double *last, double *next)
{
    for (long f = 0; f < frames; f++) {
        const int symbol = song[f];
        for (long s = 0; s < STATES; s++)
            next[s + 1] = cheaper(last[s + 1], last[s]) + emission[symbol * STATES + s];
        swap(&last, &next);
    }
    return last;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *emission = allocate(STATES * SYMBOLS, sizeof *emission);
    for (long i = 0; i < STATES * SYMBOLS; i++)
        emission[i] = sample(opt.after ? i % STATES * SYMBOLS + i / STATES : i);
    int *song = allocate(n, sizeof *song);
    for (long f = 0; f < n; f++)
        song[f] = SYMBOLS * sample(f * f);
    double *last = allocate(STATES + 1, sizeof *last), *next = allocate(STATES + 1, sizeof *next);
    double start = now();
    const double *cost = (opt.after ? after : before)(emission, song, n, last, next);
    double seconds = now() - start;
    report(checksum(cost, STATES + 1), seconds);
    return 0;
}
