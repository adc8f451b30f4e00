// Arrays in containers and members.
#include <cstdlib>
#include <memory>
#include <vector>

#define APART __attribute__((noinline))

template <class T> T *Allocate(size_t n)
{
    return static_cast<T *>(calloc(n, sizeof(T)));
}

struct Matrix {
    int n;
    std::vector<double> data;
    explicit Matrix(int n) : n(n), data(n * n) {}
    double &operator()(int i, int j) { return data[i * n + j]; }
};

struct Particle {
    double x, v;
};

class Solver {
    int n;
    std::vector<double> old, next;
    std::unique_ptr<double[]> scratch;

public:
    APART explicit Solver(int n) : n(n)
    {
        old.resize(n * n);                  // GET_RESIZED
        next.resize(n * n);
        scratch.reset(new double[n * n]()); // GET_RESET
    }
    APART void step()
    {
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++) next[i] += old[i * n + j] * scratch[i]; // IMPLICIT next old scratch
    }
};

APART void transpose(Matrix &to, Matrix &from, int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) to(i, j) = from(j, i); // OPERATOR to from
}

APART void move(std::vector<Particle> &swarm)
{
    for (auto &each : swarm) each.x += each.v; // RANGE swarm
}

APART double nested(const std::vector<std::vector<double>> &rows, const double *scale, int n)
{
    double sum = 0;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) sum += rows[i][j] * scale[i]; // NESTED rows scale
    return sum;
}

int main(int argc, char **argv)
{
    const int n = argc > 1 ? atoi(argv[1]) : 64;
    Solver solver(n);
    Matrix left(n);  // GET_OBJECT
    Matrix right(n);
    std::vector<Particle> particles(n * n);
    std::vector<std::vector<double>> table(n, std::vector<double>(n));
    double *factors = Allocate<double>(n); // GET_TEMPLATE
    solver.step();
    transpose(left, right, n);
    move(particles);
    return nested(table, factors, n) != 0;
}
