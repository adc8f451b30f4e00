// Scores shopping baskets of varying length against a small price list.
// Healthy: the lookups are random but the list fits in L1; the twins are the same.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Baskets {
    std::vector<int> first{0}, item;
    double value(long b, const double *price) const
    {
        double sum = 0;
        for (int k = first[b]; k < first[b + 1]; k++)
            sum += price[item[k]]; // HOT
        return sum;
    }
};

KERNEL void before(const Baskets &baskets, const double *price, double *score, long n)
{
    for (long b = 0; b < n; b++)
        score[b] = 0.5 * score[b] + baskets.value(b, price); // HOT
}

KERNEL void after(const Baskets &baskets, const double *price, double *score, long n)
{
    for (long b = 0; b < n; b++)
        score[b] = 0.5 * score[b] + baskets.value(b, price);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Baskets baskets;
    for (long b = 0; b < n; b++) {
        for (int k = 1 + rand() % 9; k > 0; k--) baskets.item.push_back(rand() % 1024);
        baskets.first.push_back(baskets.item.size());
    }
    double *price = new_samples(1024), *score = new_samples(n);
    double start = now();
    for (int step = 0; step < 100; step++)
        (opt.after ? after : before)(baskets, price, score, n);
    double seconds = now() - start;
    report(checksum(score, n), seconds);
    return 0;
}
