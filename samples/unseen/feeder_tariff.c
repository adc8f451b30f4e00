// Bills the meters on a power feeder from a year of half-hourly readings and prices.
// Opening and closing each bill pins the strided loop inside; distribute the nest, so that it can turn.
#include "../kernels/harness.h"

enum { PERIODS = 17520 };

typedef struct {
    double standing_charge, loss_factor, credit;
} Contract;

KERNEL double before(long meters, const float (*used)[meters], const double *price, const Contract *contract,
                     double *bill)
{
    double revenue = 0;
    for (long m = 0; m < meters; m++) {
        bill[m] = 365 * contract[m].standing_charge;
        for (long t = 0; t < PERIODS; t++)
            bill[m] += price[t] * used[t][m]; // HOT
        bill[m] = bill[m] * contract[m].loss_factor - contract[m].credit;
        revenue += bill[m];
    }
    return revenue;
}

KERNEL double after(long meters, const float (*used)[meters], const double *price, const Contract *contract,
                    double *bill)
{
    double revenue = 0;
    for (long m = 0; m < meters; m++)
        bill[m] = 365 * contract[m].standing_charge;
    for (long t = 0; t < PERIODS; t++)
        for (long m = 0; m < meters; m++)
            bill[m] += price[t] * used[t][m];
    for (long m = 0; m < meters; m++) {
        bill[m] = bill[m] * contract[m].loss_factor - contract[m].credit;
        revenue += bill[m];
    }
    return revenue;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    float *used = allocate(PERIODS * n, sizeof *used);
    for (long i = 0; i < PERIODS * n; i++)
        used[i] = sample(i);
    Contract *contract = allocate(n, sizeof *contract);
    for (long m = 0; m < n; m++)
        contract[m] = (Contract){sample(m), 1 + 0.1 * sample(m + 1), 50 * sample(m + 2)};
    double *price = new_samples(PERIODS), *bill = allocate(n, sizeof *bill);
    double start = now();
    double revenue = (opt.after ? after : before)(n, (const float(*)[n])used, price, contract, bill);
    double seconds = now() - start;
    report(revenue + checksum(bill, n), seconds);
    return 0;
}
