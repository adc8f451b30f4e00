// Carries a decaying solvent plume through an aquifer with an upwind scheme and swapped fields.
// The cell visitor runs z innermost although x is contiguous; interchange the visitor's loops.
#include "../kernels/harness.h"
#include <utility>
#include <vector>

struct Extent { int x, y, z; };

template <class T> struct Field {
    Extent size;
    std::vector<T> cells;
    explicit Field(Extent e) : size(e), cells(size_t(e.x) * e.y * e.z) {}
    T &operator()(int x, int y, int z) { return cells[x + size.x * (y + size_t(size.y) * z)]; }
};

template <class Body> void by_borehole(Extent e, Body body)
{
    for (int x = 1; x < e.x; x++)
        for (int y = 1; y < e.y; y++)
            for (int z = 1; z < e.z; z++)
                body(x, y, z); // HOT
}

template <class Body> void by_stratum(Extent e, Body body)
{
    for (int z = 1; z < e.z; z++)
        for (int y = 1; y < e.y; y++)
            for (int x = 1; x < e.x; x++)
                body(x, y, z);
}

static auto upwind(Field<double> &c, Field<double> &next, double kept)
{
    return [&c, &next, kept](int x, int y, int z) {
        double inflow = 0.3 * c(x - 1, y, z) + 0.1 * c(x, y - 1, z) + 0.05 * c(x, y, z - 1); // HOT
        next(x, y, z) = kept * (0.55 * c(x, y, z) + inflow); // HOT
    };
}

KERNEL void before(Field<double> &c, Field<double> &next, double kept)
{
    by_borehole(c.size, upwind(c, next, kept)); // HOT
}

KERNEL void after(Field<double> &c, Field<double> &next, double kept)
{
    by_stratum(c.size, upwind(c, next, kept));
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    int n = opt.n;
    Field<double> c({n + n / 3, n, n / 2});
    for (size_t i = 0; i < c.cells.size(); i++)
        c.cells[i] = sample(i);
    Field<double> next = c;
    double start = now();
    for (int step = 0; step < 2; step++) {
        (opt.after ? after : before)(c, next, 0.998);
        std::swap(c, next);
    }
    double seconds = now() - start;
    report(checksum(c.cells.data(), c.cells.size()), seconds);
    return 0;
}
