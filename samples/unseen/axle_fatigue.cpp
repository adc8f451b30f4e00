// Adds up the fatigue damage of each railway axle from the list of load cycles logged for it.
// The nodes were allocated as the cycles arrived, so each list is scattered; allocate each list together.
#include "../kernels/harness.h"
#include <cstdint>
#include <vector>

struct Cycle {
    double range, mean;

    double damage() const
    {
        const double corrected = range / (1 - 0.3 * mean); // HOT
        return corrected * corrected * corrected;
    }
};

struct Node {
    Cycle cycle;
    Node *next;
};

// The cycles of one axle, which lie side by side.
struct Block {
    const Cycle *first, *last;
};

KERNEL void before(const std::vector<Node *> &history, std::vector<double> &damage)
{
    for (size_t a = 0; a < history.size(); ++a) {
        double sum = 0;
        for (const Node *node = history[a]; node; node = node->next) // HOT
            sum += node->cycle.damage(); // HOT
        damage[a] = sum;
    }
}

KERNEL void after(const std::vector<Block> &history, std::vector<double> &damage)
{
    for (size_t a = 0; a < history.size(); ++a) {
        double sum = 0;
        for (const Cycle *cycle = history[a].first; cycle != history[a].last; ++cycle)
            sum += cycle->damage();
        damage[a] = sum;
    }
}

static std::vector<Block> gather(const std::vector<Node *> &history, Cycle *pool)
{
    std::vector<Block> blocks;
    for (const Node *node : history) {
        const Cycle *first = pool;
        for (; node; node = node->next)
            *pool++ = node->cycle;
        blocks.push_back({first, pool});
    }
    return blocks;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    constexpr size_t axles = 1500;
    std::vector<Node *> history(axles);
    uint64_t state = 3;
    for (long i = 0; i < opt.n; ++i) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        Node *&head = history[(state >> 33) % axles];
        head = new Node{{sample(i), sample(3 * i)}, head};
    }
    std::vector<double> damage(axles);
    std::vector<Block> blocks;
    if (opt.after)
        blocks = gather(history, new Cycle[opt.n]);
    double start = now();
    if (opt.after)
        after(blocks, damage);
    else
        before(history, damage);
    double seconds = now() - start;
    report(checksum(damage.data(), axles), seconds);
    return 0;
}
