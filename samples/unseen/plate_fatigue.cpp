// Accumulates the fatigue damage at the gauged points of a welded plate over a series of sea states.
// Each state obtains and frees a stress field that is too large for the allocator to keep; reuse one field.
#include "../kernels/harness.h"
#include <cmath>
#include <vector>

struct Stress {
    double xx, yy, xy;
    double von_mises() const { return std::sqrt(xx * xx - xx * yy + yy * yy + 3 * xy * xy); }
};
struct SeaState { double tension, bending, shear, cycles; };
struct Plate {
    std::vector<float> concentration;
    std::vector<size_t> gauges;
};
using Field = std::vector<Stress>;

static void append_stresses(const Plate &plate, const SeaState sea, Field &field)
{
    field.reserve(plate.concentration.size()); // HOT
    for (double k : plate.concentration) {
        double axial = sea.tension + k * sea.bending;
        field.push_back({axial, 0.3 * axial, k * sea.shear}); // HOT
    }
}

// Miner's rule, with a cubic S-N curve and the mean stress of three neighbouring elements.
static void add_damage(const Plate &plate, const Field &field, double cycles, double *damage)
{
    for (size_t e : plate.gauges) {
        double range = (field[e - 1].von_mises() + field[e].von_mises() + field[e + 1].von_mises()) / 3;
        *damage++ += cycles * range * range * range / 1.5e12;
    }
}

KERNEL void before(const Plate &plate, const std::vector<SeaState> &voyage, double *damage)
{
    for (const SeaState &sea : voyage) {
        Field field;
        append_stresses(plate, sea, field); // HOT
        add_damage(plate, field, sea.cycles, damage);
    }
}

KERNEL void after(const Plate &plate, const std::vector<SeaState> &voyage, double *damage)
{
    Field field;
    for (const SeaState &sea : voyage) {
        field.clear();
        append_stresses(plate, sea, field);
        add_damage(plate, field, sea.cycles, damage);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Plate plate;
    plate.concentration.resize(opt.n);
    for (long e = 0; e < opt.n; e++)
        plate.concentration[e] = 1 + 2 * sample(e);
    for (long e = 1; e + 1 < opt.n; e += 997)
        plate.gauges.push_back(e);
    std::vector<SeaState> voyage;
    for (int s = 1; s <= 7; s++)
        voyage.push_back({40 * sample(s), 60 * sample(3 * s), 15 * sample(7 * s), 1e5 * s});
    std::vector<double> damage(plate.gauges.size());
    double start = now();
    (opt.after ? after : before)(plate, voyage, damage.data());
    double seconds = now() - start;
    report(checksum(damage.data(), damage.size()), seconds);
    return 0;
}
