// Authorises a day of card payments against an open-addressed table of accounts.
// Problem: each probe misses, and branches on the account keep the misses from overlapping. Fix: prefetch the slot.
#include "harness.h"

enum { BITS = 23, SLOTS = 1 << BITS, CARDS = 1500000, AHEAD = 16 };

typedef struct {
    unsigned card;
    float spent, limit, fees;
} Account;

static inline unsigned long home(unsigned long card)
{
    card *= 0x9e3779b97f4a7c15ul;
    return (card ^ card >> 29) * 0xbf58476d1ce4e5b9ul >> (64 - BITS);
}

static inline double authorise(Account *table, unsigned long card, double amount)
{
    unsigned long slot = home(card);
    while (table[slot].card != card) // HOT
        slot = (slot + 1) % SLOTS;
    Account *account = &table[slot];
    if (account->spent + amount > account->limit) { // HOT
        account->fees += amount / (1 + account->limit);
        return 0;
    }
    return account->spent += amount;
}

KERNEL double before(Account *table, const unsigned *card, const double *amount, long count)
{
    double exposure = 0;
    for (long i = 0; i < count; i++)
        exposure += authorise(table, card[i], amount[i]);
    return exposure;
}

KERNEL double after(Account *table, const unsigned *card, const double *amount, long count)
{
    double exposure = 0;
    for (long i = 0; i < count; i++) {
        if (i + AHEAD < count)
            __builtin_prefetch(&table[home(card[i + AHEAD])]);
        exposure += authorise(table, card[i], amount[i]);
    }
    return exposure;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    Account *table = allocate(SLOTS, sizeof *table);
    unsigned *card = allocate(opt.n, sizeof *card);
    double *amount = new_samples(opt.n);
    for (unsigned long c = 1, slot; c <= CARDS; c++) {
        for (slot = home(c); table[slot].card;)
            slot = (slot + 1) % SLOTS;
        table[slot] = (Account){c, 0, 1.5 * sample(c), 0};
    }
    for (long i = 0; i < opt.n; i++)
        card[i] = 1 + home(CARDS + i + 1) % CARDS;
    const double start = now();
    const double exposure = (opt.after ? after : before)(table, card, amount, opt.n);
    report(exposure, now() - start);
}
