// Starts the QR factorization of a robot arm's calibration Jacobian with Householder reflections.
// A reflection walks the columns of a row-major matrix; split its loop and put the rows outermost.
#include "../kernels/harness.h"
#include <cmath>
#include <vector>

template <class T> struct Matrix {
    int rows, cols;
    std::vector<T> cells;
    Matrix(int r, int c) : rows(r), cols(c), cells(size_t(r) * c) {}
    T *operator[](int r) { return cells.data() + size_t(r) * cols; }
};

// The joint offsets come first, and only they are eliminated.
constexpr int OFFSETS = 3;

// Sets v to the reflector that clears column k below the diagonal, and returns its scale.
static double reflector(Matrix<double> &a, int k, std::vector<double> &v)
{
    double norm = 0;
    for (int i = k; i < a.rows; i++) {
        v[i] = a[i][k];
        norm += v[i] * v[i];
    }
    norm = std::copysign(std::sqrt(norm), v[k]);
    v[k] += norm;
    return norm == 0 ? 0 : 1 / (norm * v[k]);
}

KERNEL void before(Matrix<double> &a)
{
    std::vector<double> v(a.rows);
    for (int k = 0; k < OFFSETS; k++) {
        const double beta = reflector(a, k, v);
        for (int j = k; j < a.cols; j++) {
            double w = 0;
            for (int i = k; i < a.rows; i++)
                w += v[i] * a[i][j]; // HOT
            w *= beta;
            for (int i = k; i < a.rows; i++)
                a[i][j] -= w * v[i]; // HOT
        }
    }
}

KERNEL void after(Matrix<double> &a)
{
    std::vector<double> v(a.rows);
    for (int k = 0; k < OFFSETS; k++) {
        const double beta = reflector(a, k, v);
        std::vector<double> w(a.cols);
        for (int i = k; i < a.rows; i++)
            for (int j = k; j < a.cols; j++)
                w[j] += v[i] * a[i][j];
        for (int j = k; j < a.cols; j++)
            w[j] *= beta;
        for (int i = k; i < a.rows; i++)
            for (int j = k; j < a.cols; j++)
                a[i][j] -= w[j] * v[i];
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Matrix<double> jacobian(opt.n, 90);
    for (int i = 0; i < jacobian.rows; i++)
        for (int j = 0; j < jacobian.cols; j++)
            jacobian[i][j] = sample(long(i + 1) * (j + 3)) - 0.5;
    double start = now();
    (opt.after ? after : before)(jacobian);
    double seconds = now() - start;
    report(checksum(jacobian.cells.data(), jacobian.cells.size()), seconds);
    return 0;
}
