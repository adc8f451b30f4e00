// Integrates the weight of the water downwards to get the hydrostatic pressure in an ocean basin.
// Each water column is finished before the next, a whole layer apart in memory; move the depth loop outside.
#include "../kernels/harness.h"
#include <vector>

namespace {

constexpr int layers = 40;
constexpr double gravity = 9.81;

class Field {
public:
    Field(int nx, int ny) : nx_(nx), ny_(ny), values_(size_t(nx) * ny * layers) {}
    double &operator()(int i, int j, int k) { return values_[(size_t(k) * ny_ + j) * nx_ + i]; }
    double operator()(int i, int j, int k) const { return values_[(size_t(k) * ny_ + j) * nx_ + i]; }
    int nx() const { return nx_; }
    int ny() const { return ny_; }
    std::vector<double> &values() { return values_; }

private:
    int nx_, ny_;
    std::vector<double> values_;
};

// A linear equation of state.
double density(double temperature, double salinity)
{
    return 1027 * (1 - 1.7e-4 * (temperature - 10) + 7.6e-4 * (salinity - 35));
}

KERNEL void before(const Field &temperature, const Field &salinity, const std::vector<double> &dz, Field &p)
{
    for (int j = 1; j < p.ny() - 1; ++j)
        for (int i = 1; i < p.nx() - 1; ++i) {
            p(i, j, 0) = 101325;
            for (int k = 1; k < layers; ++k) {
                const double rho = density(temperature(i, j, k), salinity(i, j, k)); // HOT
                p(i, j, k) = p(i, j, k - 1) + gravity * rho * dz[k]; // HOT
            }
        }
}

KERNEL void after(const Field &temperature, const Field &salinity, const std::vector<double> &dz, Field &p)
{
    for (int j = 1; j < p.ny() - 1; ++j)
        for (int i = 1; i < p.nx() - 1; ++i)
            p(i, j, 0) = 101325;
    for (int k = 1; k < layers; ++k)
        for (int j = 1; j < p.ny() - 1; ++j)
            for (int i = 1; i < p.nx() - 1; ++i) {
                const double rho = density(temperature(i, j, k), salinity(i, j, k));
                p(i, j, k) = p(i, j, k - 1) + gravity * rho * dz[k];
            }
}

} // namespace

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const int nx = opt.n, ny = opt.n * 3 / 4;
    Field temperature(nx, ny), salinity(nx, ny), pressure(nx, ny);
    const long cells = pressure.values().size();
    for (long c = 0; c < cells; ++c) {
        temperature.values()[c] = 4 + 12 * sample(c);
        salinity.values()[c] = 34 + 2 * sample(c + 9);
    }
    std::vector<double> dz(layers);
    for (int k = 0; k < layers; ++k)
        dz[k] = 5 + 4 * k;
    double start = now();
    (opt.after ? after : before)(temperature, salinity, dz, pressure);
    double seconds = now() - start;
    report(checksum(pressure.values().data(), cells), seconds);
    return 0;
}
