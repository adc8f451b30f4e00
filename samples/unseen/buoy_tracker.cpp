// Propagates the covariance of a drifting buoy's Kalman filter between satellite fixes.
// The products walk columns, but the matrices are small and stay in the L1 cache; nothing needs to change.
#include "../kernels/harness.h"
#include <array>
#include <vector>

constexpr int states = 12;

struct Matrix {
    std::array<double, states * states> values{};

    double &operator()(int r, int c) { return values[r * states + c]; }
    double operator()(int r, int c) const { return values[r * states + c]; } // HOT
};

static Matrix operator*(const Matrix &a, const Matrix &b)
{
    Matrix product;
    for (int r = 0; r < states; ++r)
        for (int c = 0; c < states; ++c) {
            double sum = 0;
            for (int k = 0; k < states; ++k)
                sum += a(r, k) * b(k, c); // HOT
            product(r, c) = sum;
        }
    return product;
}

static inline void track(const Matrix &motion, const std::vector<double> &noise, std::vector<double> &spread)
{
    Matrix covariance, adjoint;
    for (int r = 0; r < states; ++r)
        for (int c = 0; c < states; ++c)
            adjoint(c, r) = motion(r, c);
    for (size_t t = 0; t < noise.size(); ++t) {
        covariance = motion * covariance * adjoint; // HOT
        for (int s = 0; s < states; ++s)
            covariance(s, s) += noise[t];
        spread[t] = covariance(0, 0) + covariance(1, 1);
    }
}

KERNEL void before(const Matrix &motion, const std::vector<double> &noise, std::vector<double> &spread)
{
    track(motion, noise, spread); // HOT
}

KERNEL void after(const Matrix &motion, const std::vector<double> &noise, std::vector<double> &spread)
{
    track(motion, noise, spread);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Matrix motion;
    for (int r = 0; r < states; ++r)
        for (int c = 0; c < states; ++c)
            motion(r, c) = 0.8 * (r == c) + 0.02 * (sample(r * states + c) - 0.5);
    std::vector<double> noise(opt.n), spread(opt.n);
    for (long t = 0; t < opt.n; ++t)
        noise[t] = sample(t);
    double start = now();
    (opt.after ? after : before)(motion, noise, spread);
    double seconds = now() - start;
    report(checksum(spread.data(), spread.size()), seconds);
    return 0;
}
