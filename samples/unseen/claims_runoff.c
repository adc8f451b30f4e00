// Estimates how an insurer's claims develop with age, from a run-off triangle with one row for each week.
// Each age walks down a column of the triangle, through the row pointers; interchange ages and weeks.
#include "../kernels/harness.h"

typedef struct {
    long weeks;
    double **paid; // paid[week][age], known while week + age < weeks
} Triangle;

typedef struct {
    double base, grown;
} Link;

static inline void add_development(Link *link, const double *history, long age)
{
    link->base += history[age]; // HOT
    link->grown += history[age + 1]; // HOT
}

KERNEL void before(const Triangle *t, Link *links)
{
    for (long age = 0; age + 1 < t->weeks; age++)
        for (long week = 0; week + age + 1 < t->weeks; week++)
            add_development(&links[age], t->paid[week], age); // HOT
}

KERNEL void after(const Triangle *t, Link *links)
{
    for (long week = 0; week + 1 < t->weeks; week++)
        for (long age = 0; week + age + 1 < t->weeks; age++)
            add_development(&links[age], t->paid[week], age);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Triangle t = {n, allocate(n, sizeof *t.paid)};
    double *history = allocate(n * (n + 1) / 2, sizeof *history);
    for (long week = 0; week < n; history += n - week, week++) {
        t.paid[week] = history;
        double total = 1;
        for (long age = 0; week + age < n; age++)
            history[age] = total += sample(week * n + age);
    }
    Link *links = allocate(n, sizeof *links);
    double *growth = allocate(n, sizeof *growth);
    double start = now();
    (opt.after ? after : before)(&t, links);
    double seconds = now() - start;
    for (long age = 0; age + 1 < n; age++)
        growth[age] = links[age].grown / links[age].base - 1;
    report(checksum(growth, n), seconds);
    return 0;
}
