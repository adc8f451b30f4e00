// Carries a solvent plume through an aquifer with upwind steps between two buffers.
// The visitor that walks the cells has the slowest index inside; interchange its loops.
#include "../kernels/harness.h"
#include <memory>
#include <utility>

struct Cell {
    int east, north, down;
};

class Field {
    std::unique_ptr<double[]> values;

public:
    Cell size;

    explicit Field(Cell size) : values(new double[size_t(size.east) * size.north * size.down]), size(size) {}
    size_t offset(Cell c) const { return (size_t(c.down) * size.north + c.north) * size.east + c.east; }
    double operator[](Cell c) const { return values[offset(c)]; } // HOT
    double &operator[](Cell c) { return values[offset(c)]; }
    double *data() { return values.get(); }
    size_t count() const { return size_t(size.east) * size.north * size.down; }
};

template <class Visit> void by_borehole(Cell size, Visit visit)
{
    for (int east = 1; east < size.east; ++east)
        for (int north = 1; north < size.north; ++north)
            for (int down = 1; down < size.down; ++down)
                visit(Cell{east, north, down}); // HOT
}

template <class Visit> void by_layer(Cell size, Visit visit)
{
    for (int down = 1; down < size.down; ++down)
        for (int north = 1; north < size.north; ++north)
            for (int east = 1; east < size.east; ++east)
                visit(Cell{east, north, down});
}

static inline double upwind(const Field &old, Cell c)
{
    const double from_west = old[{c.east - 1, c.north, c.down}]; // HOT
    const double from_south = old[{c.east, c.north - 1, c.down}]; // HOT
    const double from_above = old[{c.east, c.north, c.down - 1}]; // HOT
    return 0.6 * old[c] + 0.25 * from_west + 0.1 * from_south + 0.04 * from_above; // HOT
}

constexpr int steps = 3;

KERNEL void before(Field &plume, Field &next)
{
    for (int step = 0; step < steps; ++step) {
        by_borehole(plume.size, [&](Cell c) { next[c] = upwind(plume, c); }); // HOT
        std::swap(plume, next);
    }
}

KERNEL void after(Field &plume, Field &next)
{
    for (int step = 0; step < steps; ++step) {
        by_layer(plume.size, [&](Cell c) { next[c] = upwind(plume, c); });
        std::swap(plume, next);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const int n = opt.n;
    Field plume({n, n, n / 2}), next(plume.size);
    for (size_t i = 0; i < plume.count(); ++i)
        plume.data()[i] = next.data()[i] = sample(i);
    double start = now();
    (opt.after ? after : before)(plume, next);
    double seconds = now() - start;
    report(checksum(plume.data(), plume.count()), seconds);
    return 0;
}
