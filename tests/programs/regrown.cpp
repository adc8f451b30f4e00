// Each generation grows from nothing beside the last one. With KEPT, the two take turns in the same memory.
#include <cstdio>
#include <cstring>
#include <vector>

struct Walker {
    double place[7], weight;
};

int main(int argc, char **argv)
{
    const bool is_kept = argc > 1 && !std::strcmp(argv[1], "KEPT");
    std::vector<Walker> walkers(600000, Walker{{}, 1}), next;
    for (int generation = 0; generation < 6; generation++) {
        for (const Walker &own : walkers)
            if (own.weight > 0) next.push_back(own); // REGROWN
        walkers.swap(next);
        if (is_kept) next.clear();
        else std::vector<Walker>().swap(next);
    }
    std::printf("%zu\n", walkers.size());
}
