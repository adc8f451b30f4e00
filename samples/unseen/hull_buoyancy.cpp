// Integrates the hydrostatic lift over the panels of a scanned ship hull at several draughts.
// The scanner numbered the vertices at random; number them along the hull instead.
#include "../kernels/harness.h"
#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <vector>

struct Vertex { double x, y, z; };
struct Hull { std::vector<Vertex> vertices; std::vector<std::array<int, 3>> panels; };

static inline double lift(const Hull &hull, double waterline)
{
    double total = 0;
    for (const auto &[i, j, k] : hull.panels) {
        const Vertex &a = hull.vertices[i], &b = hull.vertices[j], &c = hull.vertices[k];
        double depth = waterline - (a.z + b.z + c.z) / 3; // HOT
        if (depth > 0)
            total += 0.5 * depth * ((b.x - a.x) * (c.y - a.y) - (c.x - a.x) * (b.y - a.y)); // HOT
    }
    return total;
}

KERNEL double before(const Hull &hull, double waterline)
{
    return lift(hull, waterline); // HOT
}

KERNEL double after(const Hull &renumbered, double waterline)
{
    return lift(renumbered, waterline);
}

static Hull scan(int n, bool renumber)
{
    std::vector<int> id(size_t(n) * n);
    std::iota(id.begin(), id.end(), 0);
    if (!renumber)
        std::shuffle(id.begin(), id.end(), std::mt19937(7));
    Hull hull;
    hull.vertices.resize(id.size());
    hull.panels.reserve(2 * id.size());
    for (int frame = 0; frame < n; frame++)
        for (int girth = 0; girth < n; girth++) {
            int at = frame * n + girth;
            double y = 2.0 * girth / n - 1;
            hull.vertices[id[at]] = {12.0 * frame / n, y, y * y + 1e-3 * sample(at)};
            if (frame && girth) {
                hull.panels.push_back({id[at - n - 1], id[at - 1], id[at]});
                hull.panels.push_back({id[at - n - 1], id[at], id[at - n]});
            }
        }
    return hull;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    // The numbering belongs to the mesh file, so the cost of changing it is not timed.
    Hull hull = scan(opt.n, opt.after);
    double force[2], start = now();
    for (int d = 0; d < 2; d++)
        force[d] = (opt.after ? after : before)(hull, 0.5 + 0.3 * d);
    double seconds = now() - start;
    report(checksum(force, 2), seconds);
    return 0;
}
