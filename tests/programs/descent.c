// Coordinate descent on a few active variables of each problem. A pass needs the last one, and so does each variable.
#include <math.h>

#include "../../samples/kernels/harness.h"

enum { N = 1050, PROBLEMS = 3 };

KERNEL void descend(long n, const double *gram, const double *targets, double *weights, double *fit, double *sizes)
{
    for (long problem = 0; problem < PROBLEMS; problem++)
        for (;;) {
            double largest = 0;
            for (long v = 0; v < n; v++) {
                const double step = (targets[problem * n + v] - fit[v]) / gram[v * n + v];
                if ((v + problem) % 4 == 0 && step != 0) {
                    weights[v] += step, sizes[(unsigned long)(1e15 * fabs(step)) % n]++;
                    for (long k = 0; k < n; k++)
                        fit[k] += gram[v * n + k] * step; // INNER
                    largest = fabs(step) > largest ? fabs(step) : largest; // AFTER
                }
            }
            if (largest < 1e-12)
                break;
        }
}

int main(void)
{
    double *gram = new_samples(N * N), *weights = new_samples(N);
    for (long v = 0; v < N; v++)
        gram[v * N + v] += N;
    descend(N, gram, new_samples(PROBLEMS * N), weights, new_samples(N), new_samples(N));
    report(checksum(weights, N), 0);
}
