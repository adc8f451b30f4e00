// Follows the tension of each warp thread of a loom through a repeat of the weave.
// The rows of the friction table are 4096 bytes apart and share a cache set; pad them.
#include "../kernels/harness.h"

enum { PICKS = 256, THREADS = 512 };

static double friction[PICKS][THREADS];
static double padded[PICKS][THREADS + 8];

static void thread_up(void)
{
    for (int p = 0; p < PICKS; p++)
        for (int t = 0; t < THREADS; t++)
            friction[p][t] = padded[p][t] = 0.01 * sample(p * THREADS + t);
}

KERNEL void before(long repeats, const double *lift, double *tension)
{
    for (long r = 0; r < repeats; r++)
        for (int t = 0; t < THREADS; t++) {
            double up = 0, down = 0;
            for (int p = 0; p < PICKS; p += 2) {
                up += friction[p][t] * lift[p]; // HOT
                down += friction[p + 1][t] * lift[p + 1]; // HOT
            }
            tension[t] = 0.9 * tension[t] + up - 0.5 * down;
        }
}

KERNEL void after(long repeats, const double *lift, double *tension)
{
    for (long r = 0; r < repeats; r++)
        for (int t = 0; t < THREADS; t++) {
            double up = 0, down = 0;
            for (int p = 0; p < PICKS; p += 2) {
                up += padded[p][t] * lift[p];
                down += padded[p + 1][t] * lift[p + 1];
            }
            tension[t] = 0.9 * tension[t] + up - 0.5 * down;
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *lift = new_samples(PICKS), *tension = new_samples(THREADS);
    thread_up();
    double start = now();
    if (opt.after)
        after(n, lift, tension);
    else
        before(n, lift, tension);
    double seconds = now() - start;
    report(checksum(tension, THREADS), seconds);
    return 0;
}
