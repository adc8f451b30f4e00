// Solves for the soil pressures under a raft foundation, given the factors of its flexibility matrix.
// The back substitution reads the lower triangle by columns; interchange its loops.
#include "../kernels/harness.h"

// The matrix is L D L', where L has ones on its diagonal.
struct factors {
    int order;
    double **l;
    double *d;
};

static void factors_init(struct factors *f, int order)
{
    double *store = allocate((long)order * order, sizeof *store);
    f->order = order;
    f->l = allocate(order, sizeof *f->l);
    f->d = allocate(order, sizeof *f->d);
    for (int i = 0; i < order; i++) {
        f->l[i] = store + (size_t)i * order;
        f->d[i] = 1 + sample(i);
        for (int j = 0; j < i; j++)
            f->l[i][j] = 0.1 * sample(7L * i + j) / (i - j + 1);
    }
}

static void forward(const struct factors *f, const double *settlement, double *x)
{
    for (int i = 0; i < f->order; i++) {
        double s = settlement[i];
        for (int j = 0; j < i; j++)
            s -= f->l[i][j] * x[j];
        x[i] = s;
    }
    for (int i = 0; i < f->order; i++)
        x[i] /= f->d[i];
}

KERNEL void before(const struct factors *f, const double *settlement, double *pressure)
{
    forward(f, settlement, pressure);
    for (int i = f->order - 2; i >= 0; i--) {
        double s = pressure[i];
        for (int j = f->order - 1; j > i; j--)
            s -= f->l[j][i] * pressure[j]; // HOT
        pressure[i] = s;
    }
}

KERNEL void after(const struct factors *f, const double *settlement, double *pressure)
{
    forward(f, settlement, pressure);
    for (int j = f->order - 1; j > 0; j--) {
        const double *row = f->l[j], known = pressure[j];
        for (int i = 0; i < j; i++)
            pressure[i] -= row[i] * known;
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    struct factors soil;
    factors_init(&soil, opt.n);
    double *settlement = new_samples(opt.n), *pressure = allocate(opt.n, sizeof *pressure);
    double start = now();
    (opt.after ? after : before)(&soil, settlement, pressure);
    double seconds = now() - start;
    report(checksum(pressure, opt.n), seconds);
    return 0;
}
