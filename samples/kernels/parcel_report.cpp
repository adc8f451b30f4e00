// Totals the weight of the parcels that were shipped in each of several date ranges.
// Problem: a query reads two small fields of a wide record. Fix: keep those fields in arrays of their own.
#include <vector>

#include "harness.h"

struct Parcel {
    long id;
    char recipient[40], street[48];
    int shipped, depot;
    double weight, declared_value, postage;
    char carrier[16];
};

struct Columns {
    std::vector<int> shipped;
    std::vector<double> weight;
};

struct Range {
    int first, last;
    bool holds(int day) const { return first <= day && day <= last; }
};

KERNEL double before(const std::vector<Parcel> &parcels, Range range)
{
    double total = 0;
    for (const Parcel &parcel : parcels)
        if (range.holds(parcel.shipped)) // HOT
            total += parcel.weight;      // HOT
    return total;
}

KERNEL double after(const Columns &parcels, Range range)
{
    double total = 0;
    for (size_t i = 0; i < parcels.shipped.size(); i++)
        if (range.holds(parcels.shipped[i]))
            total += parcels.weight[i];
    return total;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    std::vector<Parcel> rows(opt.n);
    Columns columns;
    for (long i = 0; i < opt.n; i++) {
        rows[i].id = i;
        columns.shipped.push_back(rows[i].shipped = i / 500 * 37 % 365);
        columns.weight.push_back(rows[i].weight = 20 * sample(i));
    }
    double totals[12];
    const double start = now();
    for (int month = 0; month < 12; month++) {
        const Range quarter{30 * month - 60, 30 * month + 30};
        totals[month] = opt.after ? after(columns, quarter) : before(rows, quarter);
    }
    const double seconds = now() - start;
    report(checksum(totals, 12), seconds);
}
