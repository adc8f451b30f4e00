// Checks the stress in a cast bracket: adds the thermal part, then finds the peak and the yielded share.
// Three library algorithms each read every Gauss point from memory; fuse them into one loop.
#include "../kernels/harness.h"
#include <algorithm>
#include <numeric>
#include <vector>

struct GaussPoint {
    double xx, yy, zz, shear, heating, volume, strength, equivalent;

    void add_thermal(double modulus)
    {
        xx -= modulus * heating; // HOT
        yy -= modulus * heating; // HOT
        equivalent = xx * xx + yy * yy + zz * zz + 3 * shear * shear; // HOT
    }
    double yielded_volume() const { return volume * (equivalent / (equivalent + strength)); } // HOT
};

struct Verdict {
    double peak = 0, yielded = 0;
};

KERNEL Verdict before(std::vector<GaussPoint> &points, double modulus)
{
    Verdict verdict;
    std::for_each(points.begin(), points.end(), [=](GaussPoint &p) { p.add_thermal(modulus); }); // HOT
    const auto higher = [](double top, const GaussPoint &p) { return std::max(top, p.equivalent); }; // HOT
    verdict.peak = std::accumulate(points.begin(), points.end(), 0.0, higher); // HOT
    const auto more = [](double sum, const GaussPoint &p) { return sum + p.yielded_volume(); }; // HOT
    verdict.yielded = std::accumulate(points.begin(), points.end(), 0.0, more); // HOT
    return verdict;
}

KERNEL Verdict after(std::vector<GaussPoint> &points, double modulus)
{
    Verdict verdict;
    for (GaussPoint &p : points) {
        p.add_thermal(modulus);
        verdict.peak = std::max(verdict.peak, p.equivalent);
        verdict.yielded += p.yielded_volume();
    }
    return verdict;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<GaussPoint> points;
    points.reserve(opt.n);
    for (long i = 0; i < opt.n; ++i)
        points.push_back({sample(i), sample(3 * i), sample(5 * i), sample(7 * i), sample(9 * i), 1e-3, 2, 0});
    double start = now();
    const Verdict verdict = (opt.after ? after : before)(points, 0.4);
    double seconds = now() - start;
    report(verdict.peak + verdict.yielded, seconds);
    return 0;
}
