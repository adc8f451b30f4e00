// Runs the first Householder steps of a least-squares fit of a telescope mirror's actuators.
// The reflector is applied to one column of a row-major matrix at a time; interchange, with a sum per column.
#include "../kernels/harness.h"
#include <cmath>
#include <vector>

class Matrix {
public:
    Matrix(size_t rows, size_t cols) : rows_(rows), cols_(cols), data_(rows * cols) {}
    double &operator()(size_t i, size_t j) { return data_[i * cols_ + j]; }
    size_t rows() const { return rows_; }
    size_t cols() const { return cols_; }
    double *data() { return data_.data(); }

private:
    size_t rows_, cols_;
    std::vector<double> data_;
};

struct Reflector {
    size_t first;
    std::vector<double> v;
    double beta = 0;

    Reflector(Matrix &a, size_t k) : first(k), v(a.rows())
    {
        double norm = 0;
        for (size_t i = k; i < a.rows(); i++) {
            v[i] = a(i, k);
            norm += v[i] * v[i];
        }
        norm = std::copysign(std::sqrt(norm), v[k]);
        v[k] += norm;
        if (norm != 0) beta = 1 / (norm * v[k]);
    }

    void apply(Matrix &a, size_t column) const
    {
        double overlap = 0;
        for (size_t i = first; i < a.rows(); i++)
            overlap += v[i] * a(i, column); // HOT
        overlap *= beta;
        for (size_t i = first; i < a.rows(); i++)
            a(i, column) -= overlap * v[i]; // HOT
    }
};

KERNEL void before(Matrix &a, const Reflector &h)
{
    for (size_t j = h.first; j < a.cols(); j++)
        h.apply(a, j); // HOT
}

KERNEL void after(Matrix &a, const Reflector &h)
{
    std::vector<double> overlap(a.cols());
    for (size_t i = h.first; i < a.rows(); i++)
        for (size_t j = h.first; j < a.cols(); j++)
            overlap[j] += h.v[i] * a(i, j);
    for (double &o : overlap)
        o *= h.beta;
    for (size_t i = h.first; i < a.rows(); i++)
        for (size_t j = h.first; j < a.cols(); j++)
            a(i, j) -= overlap[j] * h.v[i];
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Matrix influence(4 * n, n);
    for (long i = 0; i < 4 * n * n; i++)
        influence.data()[i] = sample(i) - 0.5;
    double start = now();
    for (size_t k = 0; k < 4; k++)
        (opt.after ? after : before)(influence, Reflector(influence, k));
    double seconds = now() - start;
    report(checksum(influence.data(), 4 * n * n), seconds);
    return 0;
}
