// Conducts heat through the faces of the finite-volume mesh of a cooling casting.
// The mesher left the faces in no order, so each one touches two distant cells; sort them by their first cell.
#include "../kernels/harness.h"
#include <cstdint>
#include <numeric>
#include <vector>

struct Face {
    int owner, neighbour;
    double conductance;
};

struct Volume {
    double temperature, heat, per_capacity, solid_fraction;
};

// The faces of a square block of cells. Face f is listed at a place that is a multiple of `step`.
static std::vector<Face> make_faces(int side, int64_t step)
{
    const int64_t count = 2 * int64_t(side) * (side - 1);
    while (std::gcd(step, count) != 1)
        ++step;
    std::vector<Face> faces(count);
    for (int64_t place = 0; place < count; ++place) {
        const int64_t f = place * step % count;
        const int y = f / (2 * side - 1), slot = f % (2 * side - 1);
        const bool top = y == side - 1, across = top || slot % 2 == 1;
        const int cell = y * side + (top ? slot : slot / 2);
        faces[place] = {cell, cell + (across ? 1 : side), 0.1 + 0.1 * sample(f)};
    }
    return faces;
}

KERNEL void before(const std::vector<Face> &faces, std::vector<Volume> &cells)
{
    for (size_t f = 0; f < faces.size(); ++f) {
        Volume &a = cells[faces[f].owner], &b = cells[faces[f].neighbour];
        const double flux = faces[f].conductance * (a.temperature - b.temperature); // HOT
        a.heat -= flux; // HOT
        b.heat += flux; // HOT
    }
}

KERNEL void after(const std::vector<Face> &faces, std::vector<Volume> &cells)
{
    for (size_t f = 0; f < faces.size(); ++f) {
        Volume &a = cells[faces[f].owner], &b = cells[faces[f].neighbour];
        const double flux = faces[f].conductance * (a.temperature - b.temperature);
        a.heat -= flux;
        b.heat += flux;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long count = opt.n * opt.n;
    const auto faces = make_faces(opt.n, opt.after ? 1 : 1234577);
    std::vector<Volume> cells;
    cells.reserve(count);
    for (long c = 0; c < count; ++c)
        cells.push_back({sample(c), 0, 0.8, 0});
    double start = now();
    (opt.after ? after : before)(faces, cells);
    double seconds = now() - start, sum = 0;
    for (long c = 0; c < count; ++c) {
        const double next = cells[c].temperature + cells[c].heat * cells[c].per_capacity;
        sum += (1 + c % 16) * next * next;
    }
    report(sum, seconds);
    return 0;
}
