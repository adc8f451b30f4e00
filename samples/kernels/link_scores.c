// Scores each page of a dense link table by the pages that it points to, and by those that point to it.
// One sum reads the table by rows and the other by columns; split the body and interchange the second part.
#include "harness.h"

KERNEL void before(long n, const double *links, const double *rank, double *hub, double *authority)
{
    for (long page = 0; page < n; page++) {
        double given = 0, taken = 0;
        for (long other = 0; other < n; other++) {
            given += links[page * n + other] * rank[other];
            taken += links[other * n + page] * rank[other]; // HOT
        }
        hub[page] = given;
        authority[page] = taken;
    }
}

KERNEL void after(long n, const double *links, const double *rank, double *hub, double *authority)
{
    for (long page = 0; page < n; page++) {
        double given = 0;
        for (long other = 0; other < n; other++)
            given += links[page * n + other] * rank[other];
        hub[page] = given;
        authority[page] = 0;
    }
    for (long other = 0; other < n; other++)
        for (long page = 0; page < n; page++)
            authority[page] += links[other * n + page] * rank[other];
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    double *links = new_samples(opt.n * opt.n), *rank = new_samples(opt.n);
    double *hub = new_samples(opt.n), *authority = new_samples(opt.n);
    const double start = now();
    (opt.after ? after : before)(opt.n, links, rank, hub, authority);
    const double seconds = now() - start;
    report(checksum(hub, opt.n) + 2 * checksum(authority, opt.n), seconds);
}
