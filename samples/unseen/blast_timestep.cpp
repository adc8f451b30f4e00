// Finds the stable time step of each patch of a blast-wave mesh from its fastest signal.
// Three scattered fields of a 256-byte cell are read; keep those fields in arrays of their own.
#include "../kernels/harness.h"
#include <algorithm>
#include <cmath>
#include <vector>

struct Cell {
    double density, velocity, energy, species[9];
    double sound_speed, gradient[12];
    double inverse_width, face_area[6];
    double signal_rate(double frame) const
    {
        return (std::abs(velocity - frame) + sound_speed) * inverse_width; // HOT
    }
};
struct Signals { std::vector<double> velocity, sound_speed, inverse_width; };
struct Patch { size_t begin, end; };
struct Mesh { std::vector<Cell> cells; Signals signals; std::vector<Patch> patches; };

KERNEL void before(const Mesh &mesh, double frame, double *elapsed)
{
    for (const Patch &patch : mesh.patches) {
        double fastest = 1e-9;
        for (size_t c = patch.begin; c < patch.end; c++)
            fastest = std::max(fastest, mesh.cells[c].signal_rate(frame)); // HOT
        *elapsed++ += 0.8 / fastest;
    }
}

KERNEL void after(const Mesh &mesh, double frame, double *elapsed)
{
    const Signals &s = mesh.signals;
    for (const Patch &patch : mesh.patches) {
        double fastest = 1e-9;
        for (size_t c = patch.begin; c < patch.end; c++)
            fastest = std::max(fastest, (std::abs(s.velocity[c] - frame) + s.sound_speed[c]) * s.inverse_width[c]);
        *elapsed++ += 0.8 / fastest;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    size_t n = opt.n;
    Mesh mesh;
    mesh.cells.resize(n);
    for (size_t c = 0; c < n; c++) {
        Cell &cell = mesh.cells[c];
        mesh.signals.velocity.push_back(cell.velocity = sample(c) - 0.5);
        mesh.signals.sound_speed.push_back(cell.sound_speed = 1 + sample(3 * c));
        mesh.signals.inverse_width.push_back(cell.inverse_width = 10 + sample(7 * c));
    }
    for (size_t c = 0; c < n; c = mesh.patches.back().end)
        mesh.patches.push_back({c, std::min(n, c + 300 + c % 401)});
    std::vector<double> elapsed(mesh.patches.size());
    double start = now();
    for (int step = 0; step < 30; step++)
        (opt.after ? after : before)(mesh, 0.01 * step, elapsed.data());
    double seconds = now() - start;
    report(checksum(elapsed.data(), elapsed.size()), seconds);
    return 0;
}
