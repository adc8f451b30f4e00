// Steps the biomass of a food web, in which each species gains from its prey and loses to its predators.
// One loop reads the diet matrix by rows and by columns; split it, and sum the losses row by row.
#include "../kernels/harness.h"
#include <algorithm>
#include <valarray>

struct Web {
    size_t species;
    std::valarray<double> attack; // predators by prey
    std::valarray<double> biomass, growth, gain, loss;

    explicit Web(size_t n) : species(n), attack(n * n), biomass(n), growth(n), gain(n), loss(n)
    {
        for (size_t i = 0; i < n; ++i) {
            biomass[i] = 0.5 + sample(i);
            growth[i] = i < n / 4 ? 1.0 : -0.05;
            for (size_t j = 0; j < n; ++j)
                attack[i * n + j] = sample(i * n + j) * (j < i ? 1.0 : 0.1) / n;
        }
    }

    double eats(size_t predator, size_t prey) const { return attack[predator * species + prey]; }

    void advance(double dt)
    {
        for (size_t i = 0; i < species; ++i)
            biomass[i] *= std::max(0.0, 1 + dt * (growth[i] + 0.15 * gain[i] - loss[i]));
    }
};

KERNEL void before(Web &web, int days)
{
    for (int day = 0; day < days; ++day) {
        for (size_t i = 0; i < web.species; ++i) {
            double gain = 0, loss = 0;
            for (size_t j = 0; j < web.species; ++j) {
                gain += web.eats(i, j) * web.biomass[j];
                loss += web.eats(j, i) * web.biomass[j]; // HOT
            }
            web.gain[i] = gain;
            web.loss[i] = loss;
        }
        web.advance(0.1);
    }
}

KERNEL void after(Web &web, int days)
{
    for (int day = 0; day < days; ++day) {
        for (size_t i = 0; i < web.species; ++i) {
            double gain = 0;
            for (size_t j = 0; j < web.species; ++j)
                gain += web.eats(i, j) * web.biomass[j];
            web.gain[i] = gain;
        }
        web.loss = 0;
        for (size_t j = 0; j < web.species; ++j) {
            const double predator = web.biomass[j];
            for (size_t i = 0; i < web.species; ++i)
                web.loss[i] += web.eats(j, i) * predator;
        }
        web.advance(0.1);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Web web(opt.n);
    double start = now();
    (opt.after ? after : before)(web, 1);
    double seconds = now() - start;
    report(checksum(&web.biomass[0], opt.n), seconds);
    return 0;
}
