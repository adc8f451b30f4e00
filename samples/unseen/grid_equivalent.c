// Reduces a power grid to an equivalent without its last few buses, by Kron elimination.
// The update walks down the columns of the lower triangle; interchange the loops.
#include "../kernels/harness.h"

enum { ELIMINATED = 3 };

typedef struct {
    int buses;
    double **b; // susceptances, lower triangle
    double *injection;
} Network;

static Network make_network(int buses)
{
    Network net = {buses, allocate(buses, sizeof(double *)), new_samples(buses)};
    double *storage = allocate((long)buses * buses, sizeof *storage);
    for (int i = 0; i < buses; i++) {
        net.b[i] = storage + (long)i * buses;
        for (int j = 0; j < i; j++)
            net.b[i][j] = -sample((long)i * buses + j);
        net.b[i][i] = 0.6 * buses;
    }
    return net;
}

KERNEL void before(Network *net, int kept)
{
    double **b = net->b;
    for (int k = net->buses - 1; k >= kept; k--) {
        const double inverse = 1 / b[k][k];
        for (int j = 0; j < k; j++) {
            net->injection[j] -= b[k][j] * inverse * net->injection[k];
            for (int i = j; i < k; i++)
                b[i][j] -= b[k][i] * inverse * b[k][j]; // HOT
        }
    }
    net->buses = kept;
}

KERNEL void after(Network *net, int kept)
{
    double **b = net->b;
    for (int k = net->buses - 1; k >= kept; k--) {
        const double inverse = 1 / b[k][k];
        for (int j = 0; j < k; j++)
            net->injection[j] -= b[k][j] * inverse * net->injection[k];
        for (int i = 0; i < k; i++)
            for (int j = 0; j <= i; j++)
                b[i][j] -= b[k][i] * inverse * b[k][j];
    }
    net->buses = kept;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Network net = make_network(opt.n);
    double start = now();
    (opt.after ? after : before)(&net, opt.n - ELIMINATED);
    double seconds = now() - start;
    double sum = checksum(net.injection, net.buses);
    for (int i = 0; i < net.buses; i++)
        sum += checksum(net.b[i], i);
    report(sum, seconds);
    return 0;
}
