// Relaxes the oil pressure in a journal bearing, with the film cavitating where the pressure would be negative.
// Nothing is wrong: the field fits in the L2 cache and is swept in order.
#include "../kernels/harness.h"

enum { AROUND = 180, ALONG = 70 };

typedef struct {
    double east, west, axial, wedge;
} Station;

static double thickness(double position, double eccentricity)
{
    const double x = 2 * position / AROUND - 1;
    return 1 + eccentricity * (2 * x * x * (2 - x * x) - 1);
}

static void set_up(Station *ring, double eccentricity)
{
    for (int i = 0; i < AROUND; i++) {
        const double e = thickness(i + 0.5, eccentricity), w = thickness(i - 0.5, eccentricity);
        const double h = thickness(i, eccentricity);
        const double scale = 1 / (e * e * e + w * w * w + 2 * h * h * h);
        ring[i] = (Station){e * e * e * scale, w * w * w * scale, h * h * h * scale, (w - e) * scale};
    }
}

// The pressure is zero at the feed groove and at both ends.
static inline void sweep(const Station *ring, double p[][ALONG], double omega)
{
    for (int i = 1; i < AROUND - 1; i++) {
        const Station s = ring[i];
        for (int j = 1; j < ALONG - 1; j++) {
            double next = s.east * p[i + 1][j] + s.west * p[i - 1][j] + s.wedge; // HOT
            next += s.axial * (p[i][j - 1] + p[i][j + 1]);
            next = p[i][j] + omega * (next - p[i][j]);
            p[i][j] = next > 0 ? next : 0;
        }
    }
}

KERNEL void before(const Station *ring, double p[][ALONG], int sweeps)
{
    for (int k = 0; k < sweeps; k++)
        sweep(ring, p, 1.7);
}

KERNEL void after(const Station *ring, double p[][ALONG], int sweeps)
{
    for (int k = 0; k < sweeps; k++)
        sweep(ring, p, 1.7);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Station ring[AROUND];
    double(*pressure)[ALONG] = allocate(AROUND, sizeof *pressure);
    set_up(ring, 0.6);
    double start = now();
    (opt.after ? after : before)(ring, pressure, opt.n);
    double seconds = now() - start;
    report(checksum((double *)pressure, AROUND * ALONG), seconds);
    return 0;
}
