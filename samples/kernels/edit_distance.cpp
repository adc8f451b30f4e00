// Levenshtein distance between two DNA strings, keeping the whole table.
// Problem: the row-major table is filled by columns. Fix: interchange. Both loops carry a dependence, but
// the distances (1,0), (0,1) and (1,1) allow either order.
#include <algorithm>
#include <string>
#include <vector>

#include "harness.h"

KERNEL int before(const std::string &a, const std::string &b, std::vector<int> &d)
{
    const size_t w = b.size() + 1;
    for (size_t j = 1; j <= b.size(); j++)
        for (size_t i = 1; i <= a.size(); i++) {
            const int replace = d[(i - 1) * w + j - 1] + (a[i - 1] != b[j - 1]); // HOT
            const int gap = std::min(d[(i - 1) * w + j], d[i * w + j - 1]) + 1; // HOT
            d[i * w + j] = std::min(replace, gap); // HOT
        }
    return d.back();
}

KERNEL int after(const std::string &a, const std::string &b, std::vector<int> &d)
{
    const size_t w = b.size() + 1;
    for (size_t i = 1; i <= a.size(); i++)
        for (size_t j = 1; j <= b.size(); j++) {
            const int replace = d[(i - 1) * w + j - 1] + (a[i - 1] != b[j - 1]);
            const int gap = std::min(d[(i - 1) * w + j], d[i * w + j - 1]) + 1;
            d[i * w + j] = std::min(replace, gap);
        }
    return d.back();
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n, m = 1100;
    std::string a, b;
    std::vector<int> d((n + 1) * (m + 1));
    for (long i = 1; i <= n; i++) {
        a += "ACGT"[int(4 * sample(i * i))];
        d[i * (m + 1)] = i;
    }
    for (long j = 1; j <= m; j++) {
        b += "ACGT"[int(4 * sample(3 * j * j))];
        d[j] = j;
    }
    double total = 0;

    const double start = now();
    for (int rep = 0; rep < 3; rep++)
        total += (opt.after ? after : before)(a, b, d);
    const double seconds = now() - start;

    report(total, seconds);
    return 0;
}
