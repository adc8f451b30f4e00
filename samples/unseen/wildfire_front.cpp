// Spreads a fire downwind over a fuel map and burns the fuel, inside a clipped region.
// The visitor has x outermost while the maps are vectors of rows; interchange its loops.
#include "../kernels/harness.h"
#include <algorithm>
#include <vector>

using Map = std::vector<std::vector<double>>;
struct Region { int left, top, right, bottom; };

struct Forest {
    Map fuel, heat, fresh;
    Region clip(Region r) const
    {
        int width = fuel[0].size(), height = fuel.size();
        return {std::max(r.left, 1), std::max(r.top, 1), std::min(r.right, width), std::min(r.bottom, height)};
    }
    void burn(int x, int y)
    {
        double upwind = 0.3 * heat[y][x - 1] + 0.2 * heat[y - 1][x]; // HOT
        double burnt = std::min(fuel[y][x], 0.1 * upwind); // HOT
        fresh[y][x] = 0.45 * heat[y][x] + upwind + burnt; // HOT
        fuel[y][x] -= burnt; // HOT
    }
};

template <class Visit> static void by_columns(Region r, Visit visit)
{
    for (int x = r.left; x < r.right; x++)
        for (int y = r.top; y < r.bottom; y++)
            visit(x, y); // HOT
}

template <class Visit> static void by_rows(Region r, Visit visit)
{
    for (int y = r.top; y < r.bottom; y++)
        for (int x = r.left; x < r.right; x++)
            visit(x, y);
}

KERNEL void before(Forest &forest, Region active)
{
    by_columns(forest.clip(active), [&](int x, int y) { forest.burn(x, y); }); // HOT
    forest.heat.swap(forest.fresh);
}

KERNEL void after(Forest &forest, Region active)
{
    by_rows(forest.clip(active), [&](int x, int y) { forest.burn(x, y); });
    forest.heat.swap(forest.fresh);
}

static Map new_map(long n, long seed)
{
    Map map(n, std::vector<double>(n));
    for (auto &row : map)
        for (double &cell : row)
            cell = sample(seed++);
    return map;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    int n = opt.n;
    Forest forest{new_map(n, 0), new_map(n, 17), new_map(n, 17)};
    double start = now();
    for (int step = 0; step < 4; step++)
        (opt.after ? after : before)(forest, {8 - 4 * step, 8 - 4 * step, n - 8 + 4 * step, n + 4});
    double seconds = now() - start, sum = 0;
    for (int y = 0; y < n; y++)
        sum += checksum(forest.heat[y].data(), n) + checksum(forest.fuel[y].data(), n);
    report(sum, seconds);
    return 0;
}
