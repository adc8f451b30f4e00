// Advances the density of cars on a ring road with a conservative finite-volume scheme.
// Every step returns its fluxes in a new large vector; allocate that buffer once and reuse it.
#include "../kernels/harness.h"
#include <vector>

using Field = std::vector<double>;

static inline double face_flux(double behind, double ahead)
{
    return 0.5 * (behind * (1 - behind) + ahead * (1 - ahead) + behind - ahead);
}

static void fill_fluxes(const Field &density, Field &flux)
{
    size_t n = density.size();
    for (size_t face = 1; face < n; face++)
        flux[face] = face_flux(density[face - 1], density[face]); // HOT
    flux[0] = flux[n] = face_flux(density.back(), density.front());
}

static Field fluxes(const Field &density)
{
    Field flux(density.size() + 1); // HOT
    fill_fluxes(density, flux);
    return flux;
}

static void conserve(Field &density, const Field &flux, double dt)
{
    for (size_t cell = 0; cell < density.size(); cell++)
        density[cell] += dt * (flux[cell] - flux[cell + 1]);
}

KERNEL void before(Field &density, double duration, double dt)
{
    for (double t = 0; t < duration; t += dt)
        conserve(density, fluxes(density), dt); // HOT
}

KERNEL void after(Field &density, double duration, double dt)
{
    Field flux(density.size() + 1);
    for (double t = 0; t < duration; t += dt) {
        fill_fluxes(density, flux);
        conserve(density, flux, dt);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Field density(opt.n);
    for (long i = 0; i < opt.n; i++)
        density[i] = sample(i);
    double start = now();
    (opt.after ? after : before)(density, 1.75, 0.25);
    double seconds = now() - start;
    report(checksum(density.data(), opt.n), seconds);
    return 0;
}
