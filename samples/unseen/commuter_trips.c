// Turns the daily home-based trips between the zones of a city into vehicle trips in the morning peak.
// The return trips come from the mirrored cell, so one of the two reads always goes down a column; tile.
#include "../kernels/harness.h"

enum { TILE = 16 };

typedef struct {
    int zones;
    double *cell;
} TripTable;

typedef struct {
    double outbound, inbound, occupancy;
} Period;

#define TRIPS(table, from, to) ((table)->cell[(size_t)(from) * (table)->zones + (to)])

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

KERNEL void before(const TripTable *daily, const double *car_share, Period period, TripTable *peak)
{
    const int zones = daily->zones;
    for (int o = 0; o < zones; o++)
        for (int d = 0; d < zones; d++) {
            double leaving = period.outbound * car_share[o] * TRIPS(daily, o, d);
            double returning = period.inbound * car_share[d] * TRIPS(daily, d, o); // HOT
            // Trips inside a zone do not load the network.
            TRIPS(peak, o, d) = o == d ? 0 : (leaving + returning) / period.occupancy;
        }
}

KERNEL void after(const TripTable *daily, const double *car_share, Period period, TripTable *peak)
{
    const int zones = daily->zones;
    for (int o0 = 0; o0 < zones; o0 += TILE)
        for (int d0 = 0; d0 < zones; d0 += TILE)
            for (int o = o0; o < smaller(o0 + TILE, zones); o++)
                for (int d = d0; d < smaller(d0 + TILE, zones); d++) {
                    double leaving = period.outbound * car_share[o] * TRIPS(daily, o, d);
                    double returning = period.inbound * car_share[d] * TRIPS(daily, d, o);
                    TRIPS(peak, o, d) = o == d ? 0 : (leaving + returning) / period.occupancy;
                }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long cells = opt.n * opt.n;
    TripTable daily = {opt.n, new_samples(cells)}, peak = {opt.n, new_samples(cells)};
    double *car_share = new_samples(opt.n);
    const Period morning = {.outbound = 0.31, .inbound = 0.02, .occupancy = 1.15};
    double start = now();
    (opt.after ? after : before)(&daily, car_share, morning, &peak);
    double seconds = now() - start;
    report(checksum(peak.cell, cells), seconds);
    return 0;
}
