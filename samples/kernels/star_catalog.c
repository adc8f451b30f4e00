// Total flux of the stars in a catalogue that lie north of a given declination.
// Problem: the scan reads 16 bytes of each 128-byte record. Fix: change the layout, keeping the two fields
// that it reads in an array of their own.
#include "harness.h"

struct Star {
    long id;
    double ra, dec, flux;
    double parallax, proper_motion[2], radial_velocity, errors[4];
    char name[32];
};

struct Photometry {
    double dec, flux;
};

KERNEL double before(long n, const struct Star *stars, double min_dec)
{
    double flux = 0;
    for (long i = 0; i < n; i++)
        if (stars[i].dec > min_dec) // HOT
            flux += stars[i].flux; // HOT
    return flux;
}

KERNEL double after(long n, const struct Photometry *stars, double min_dec)
{
    double flux = 0;
    for (long i = 0; i < n; i++)
        if (stars[i].dec > min_dec)
            flux += stars[i].flux;
    return flux;
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n;
    struct Star *stars = allocate(n, sizeof *stars);
    struct Photometry *photometry = allocate(n, sizeof *photometry);
    for (long i = 0; i < n; i++) {
        stars[i].dec = photometry[i].dec = 180.0 * i / n - 90;
        stars[i].flux = photometry[i].flux = sample(i);
    }
    double total = 0;

    const double start = now();
    for (int rep = 0; rep < 20; rep++)
        total += opt.after ? after(n, photometry, rep - 60.0) : before(n, stars, rep - 60.0);
    const double seconds = now() - start;

    report(total, seconds);
    free(stars);
    free(photometry);
    return 0;
}
