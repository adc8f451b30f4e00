// Totals the monthly cash flow of loans whose schedules differ in length.
// Every month visits every schedule; interchange, so that each is read once in order.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

struct Loan {
    std::vector<double> due;
    double share;
    double payment(size_t month) const
    {
        return share * due[month]; // HOT
    }
};

KERNEL void before(const std::vector<Loan> &book, std::vector<double> &cash)
{
    for (size_t m = 0; m < cash.size(); m++) {
        double total = cash[m];
        for (const Loan &loan : book)
            if (m < loan.due.size()) // HOT
                total += loan.payment(m); // HOT
        cash[m] = total;
    }
}

KERNEL void after(const std::vector<Loan> &book, std::vector<double> &cash)
{
    for (const Loan &loan : book)
        for (size_t m = 0; m < std::min(cash.size(), loan.due.size()); m++)
            cash[m] += loan.payment(m);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    std::vector<Loan> book(n);
    std::vector<double> cash(360);
    for (long i = 0; i < n; i++) {
        book[i].share = sample(i);
        book[i].due.assign(240 + long(120 * sample(3 * i)), sample(i + 7));
    }
    double start = now();
    for (int step = 0; step < 3; step++)
        (opt.after ? after : before)(book, cash);
    double seconds = now() - start;
    report(checksum(cash.data(), 360), seconds);
    return 0;
}
