// Updates the pressure in every cell of a finite-volume mesh from the ideal gas law.
// Problem: the loop uses three fields that lie far apart in a large cell. Fix: change the layout to one
// array for each of those fields.
#include <array>
#include <vector>

#include "harness.h"

struct Cell {
    double density;
    std::array<double, 3> centre, momentum;
    double volume;
    double energy;
    std::array<long, 6> neighbours;
    std::array<double, 6> face_areas;
    double pressure;
};

struct Fields {
    std::vector<double> density, energy, pressure;
};

KERNEL void before(std::vector<Cell> &cells, double gamma)
{
    for (Cell &cell : cells)
        cell.pressure = (gamma - 1) * cell.density * cell.energy; // HOT
}

KERNEL void after(Fields &cells, double gamma)
{
    for (size_t i = 0; i < cells.pressure.size(); i++)
        cells.pressure[i] = (gamma - 1) * cells.density[i] * cells.energy[i];
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    std::vector<Cell> cells(opt.after ? 0 : opt.n);
    const std::vector<double> zeros(opt.after ? opt.n : 0);
    Fields fields{zeros, zeros, zeros};
    for (long i = 0; i < opt.n; i++) {
        (opt.after ? fields.density[i] : cells[i].density) = 1 + sample(i);
        (opt.after ? fields.energy[i] : cells[i].energy) = 2 + sample(3 * i);
    }

    const double start = now();
    for (int rep = 0; rep < 20; rep++)
        opt.after ? after(fields, 1.4) : before(cells, 1.4);
    const double seconds = now() - start;

    double sum = 0;
    for (long i = 0; i < opt.n; i++)
        sum += opt.after ? fields.pressure[i] : cells[i].pressure;
    report(sum, seconds);
    return 0;
}
