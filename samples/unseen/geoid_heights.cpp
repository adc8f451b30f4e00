// Sums a gravity model over its degrees, to get the Fourier coefficients of the geoid on rings of latitude.
// The triangle is stored by degree but summed by order; interchange the loops.
#include "../kernels/harness.h"
#include <cmath>
#include <vector>

namespace geodesy {

template <class T> class Triangle {
public:
    explicit Triangle(int degree) : degree_(degree), values_(offset(degree + 1)) {}
    int degree() const { return degree_; }
    T &operator()(int l, int m) { return values_[offset(l) + m]; }
    const T &operator()(int l, int m) const { return values_[offset(l) + m]; }

private:
    static size_t offset(int l) { return size_t(l) * (l + 1) / 2; }
    int degree_;
    std::vector<T> values_;
};

struct Stokes {
    double c, s;
};

struct Ring {
    std::vector<double> radial, cosine, sine;

    Ring(int degree, double radius) : radial(degree + 1), cosine(degree + 1), sine(degree + 1)
    {
        for (int l = 2; l <= degree; ++l)
            radial[l] = std::pow(radius, -l);
    }
};

} // namespace geodesy

using namespace geodesy;

KERNEL void before(const Triangle<Stokes> &model, const Triangle<double> &legendre, Ring &ring)
{
    const int top = model.degree();
    for (int m = 0; m <= top; ++m) {
        double a = 0, b = 0;
        for (int l = m; l <= top; ++l) {
            const double weight = ring.radial[l] * legendre(l, m); // HOT
            a += weight * model(l, m).c;                           // HOT
            b += weight * model(l, m).s;                           // HOT
        }
        ring.cosine[m] = a;
        ring.sine[m] = b;
    }
}

KERNEL void after(const Triangle<Stokes> &model, const Triangle<double> &legendre, Ring &ring)
{
    const int top = model.degree();
    for (int m = 0; m <= top; ++m)
        ring.cosine[m] = ring.sine[m] = 0;
    for (int l = 0; l <= top; ++l)
        for (int m = 0; m <= l; ++m) {
            const double weight = ring.radial[l] * legendre(l, m);
            ring.cosine[m] += weight * model(l, m).c;
            ring.sine[m] += weight * model(l, m).s;
        }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const int top = opt.n;
    Triangle<Stokes> model(top);
    Triangle<double> legendre(top);
    for (int l = 0; l <= top; ++l)
        for (int m = 0; m <= l; ++m) {
            const long k = long(l) * top + m;
            model(l, m) = {(sample(k) - 0.5) / (l + 1), m ? (sample(3 * k) - 0.5) / (l + 1) : 0};
            legendre(l, m) = 2 * sample(7 * k) - 1;
        }
    double seconds = 0, sum = 0;
    for (double radius : {1.0, 1.0005}) {
        Ring ring(top, radius);
        double start = now();
        (opt.after ? after : before)(model, legendre, ring);
        seconds += now() - start;
        sum += checksum(ring.cosine.data(), top + 1) + checksum(ring.sine.data(), top + 1);
    }
    report(sum, seconds);
    return 0;
}
