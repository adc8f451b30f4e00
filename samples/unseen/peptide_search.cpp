// Looks up the fragments that a mass spectrometer reports in a hashed library, and scores the matches.
// Each probe waits for a random slot, and then branches on it; prefetch the slot of a later fragment.
#include "../kernels/harness.h"
#include <cstdint>
#include <vector>

struct Fragment {
    uint32_t key;
    float intensity;
};

class Library {
    struct Slot {
        uint32_t key, protein;
        double expected;
    };
    static constexpr int bits = 23;
    std::vector<Slot> slots = std::vector<Slot>(size_t(1) << bits);

    static size_t home(uint32_t key) { return key * 0x9e3779b97f4a7c15u >> (64 - bits); }

    size_t probe(uint32_t key) const
    {
        size_t s = home(key);
        while (slots[s].key != 0 && slots[s].key != key) // HOT
            s = (s + 1) % (size_t(1) << bits);
        return s;
    }

public:
    static constexpr uint32_t entries = 1000000, proteins = 500;

    void add(uint32_t key, uint32_t protein, double level) { slots[probe(key)] = {key, protein, level}; }
    void prefetch(uint32_t key) const { __builtin_prefetch(&slots[home(key)]); }

    void match(const Fragment &fragment, std::vector<double> &score) const
    {
        const Slot &slot = slots[probe(fragment.key)]; // HOT
        if (slot.key == 0)
            return;
        const double error = fragment.intensity - slot.expected;
        score[slot.protein] += 1 / (1 + error * error);
    }
};

KERNEL void before(const Library &library, const std::vector<Fragment> &run, std::vector<double> &score)
{
    for (size_t f = 0; f < run.size(); ++f)
        library.match(run[f], score); // HOT
}

KERNEL void after(const Library &library, const std::vector<Fragment> &run, std::vector<double> &score)
{
    constexpr size_t ahead = 24;
    for (size_t f = 0; f < run.size(); ++f) {
        if (f + ahead < run.size())
            library.prefetch(run[f + ahead].key);
        library.match(run[f], score);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Library library;
    for (uint32_t e = 1; e <= Library::entries; ++e)
        library.add(2 * e, e % Library::proteins, sample(e));
    std::vector<Fragment> run(opt.n);
    uint64_t state = 7;
    for (long f = 0; f < opt.n; ++f) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        run[f] = {uint32_t(1 + (state >> 33) % (2 * Library::entries)), float(sample(f))};
    }
    std::vector<double> score(Library::proteins);
    double start = now();
    (opt.after ? after : before)(library, run, score);
    double seconds = now() - start;
    report(checksum(score.data(), score.size()), seconds);
    return 0;
}
