// Does the vector updates that end a BiCGSTAB step of an oil reservoir's pressure solver.
// Each library call is another pass over vectors that outgrow the caches; fuse the passes.
#include "../kernels/harness.h"

typedef struct {
    long cells;
    double *x, *r, *shadow, *p, *t;
    double alpha, omega, rho, residual;
} Solver;

static void axpy(long n, double a, const double *x, double *y)
{
    for (long i = 0; i < n; i++)
        y[i] += a * x[i]; // HOT
}

static double dot(long n, const double *x, const double *y)
{
    double sum = 0;
    for (long i = 0; i < n; i++)
        sum += x[i] * y[i]; // HOT
    return sum;
}

KERNEL void before(Solver *s)
{
    axpy(s->cells, s->alpha, s->p, s->x); // HOT
    axpy(s->cells, s->omega, s->r, s->x); // HOT
    axpy(s->cells, -s->omega, s->t, s->r); // HOT
    s->rho = dot(s->cells, s->shadow, s->r); // HOT
    s->residual = dot(s->cells, s->r, s->r); // HOT
}

KERNEL void after(Solver *s)
{
    double alpha = s->alpha, omega = s->omega, rho = 0, residual = 0;
    for (long i = 0; i < s->cells; i++) {
        double r = s->r[i];
        s->x[i] = s->x[i] + alpha * s->p[i] + omega * r;
        r -= omega * s->t[i];
        s->r[i] = r;
        rho += s->shadow[i] * r;
        residual += r * r;
    }
    s->rho = rho;
    s->residual = residual;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    long n = opt.n;
    Solver s = {
        .cells = n,
        .x = new_samples(n),
        .r = new_samples(n),
        .shadow = new_samples(n),
        .p = new_samples(n),
        .t = new_samples(n),
        .alpha = 0.7,
        .omega = 0.4,
    };
    double start = now();
    (opt.after ? after : before)(&s);
    double seconds = now() - start;
    report(checksum(s.x, n) + s.rho + s.residual, seconds);
    return 0;
}
