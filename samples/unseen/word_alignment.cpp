// Scores word pairs by how well two translation tables, one for each direction, agree.
// The reverse table is read by columns and the others by rows; tile the loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Lexicon {
    int words;
    std::vector<double> odds;

    Lexicon(int n, long seed) : words(n), odds(size_t(n) * n)
    {
        for (size_t i = 0; i < odds.size(); ++i)
            odds[i] = sample(i + seed);
    }
    double *operator[](int w) { return &odds[size_t(w) * words]; }
    const double *operator[](int w) const { return &odds[size_t(w) * words]; }
};

static inline double agreement(double there, double back)
{
    return 0.8 * there * back + 0.1 * (there + back);
}

KERNEL void before(const Lexicon &forward, const Lexicon &reverse, Lexicon &joint)
{
    const int n = joint.words;
    for (int s = 0; s < n; ++s)
        for (int t = 0; t < n; ++t)
            joint[s][t] = agreement(forward[s][t], reverse[t][s]); // HOT
}

KERNEL void after(const Lexicon &forward, const Lexicon &reverse, Lexicon &joint)
{
    const int n = joint.words;
    for (int ss = 0; ss < n; ss += 32)
        for (int tt = 0; tt < n; tt += 8)
            for (int s = ss; s < std::min(ss + 32, n); ++s)
                for (int t = tt; t < std::min(tt + 8, n); ++t)
                    joint[s][t] = agreement(forward[s][t], reverse[t][s]);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Lexicon forward(n, 1), reverse(n, 77), joint(n, 0);
    double start = now();
    if (opt.after)
        after(forward, reverse, joint);
    else
        before(forward, reverse, joint);
    double seconds = now() - start;
    report(checksum(joint.odds.data(), n * n), seconds);
    return 0;
}
