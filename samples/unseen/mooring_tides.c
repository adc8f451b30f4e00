// Projects a current profiler's hourly velocities on the lunar tide, for each depth bin and each axis.
// Each bin takes three values from every hourly profile; interchange the bins and the hours.
#include "../kernels/harness.h"

enum { BINS = 150, AXES = 3 };

typedef struct {
    double velocity[BINS][AXES];
    double cosine, sine; // of the tide's phase at this hour
} Profile;

typedef struct {
    double in_phase[AXES], quadrature[AXES];
} Harmonic;

static inline void project(Harmonic *restrict h, const double *restrict velocity, double cosine, double sine)
{
    for (int axis = 0; axis < AXES; axis++) {
        const double v = velocity[axis]; // HOT
        h->in_phase[axis] += cosine * v;
        h->quadrature[axis] += sine * v;
    }
}

KERNEL void before(const Profile *record, long hours, Harmonic *tide)
{
    for (int bin = 0; bin < BINS; bin++)
        for (const Profile *p = record; p < record + hours; p++)
            project(&tide[bin], p->velocity[bin], p->cosine, p->sine); // HOT
}

KERNEL void after(const Profile *record, long hours, Harmonic *tide)
{
    for (const Profile *p = record; p < record + hours; p++)
        for (int bin = 0; bin < BINS; bin++)
            project(&tide[bin], p->velocity[bin], p->cosine, p->sine);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Profile *record = allocate(n, sizeof *record);
    double cosine = 1, sine = 0;
    for (long hour = 0; hour < n; hour++) {
        Profile *p = &record[hour];
        for (int bin = 0; bin < BINS; bin++)
            for (int axis = 0; axis < AXES; axis++)
                p->velocity[bin][axis] = cosine * sample((hour * BINS + bin) * AXES + axis);
        p->cosine = cosine;
        p->sine = sine;
        cosine = 0.8747548 * p->cosine - 0.4845658 * p->sine;
        sine = 0.4845658 * p->cosine + 0.8747548 * p->sine;
    }
    Harmonic *tide = allocate(BINS, sizeof *tide);
    double start = now();
    (opt.after ? after : before)(record, n, tide);
    double seconds = now() - start;
    double sum = 0;
    for (int bin = 0; bin < BINS; bin++)
        sum += (1 + bin) * (checksum(tide[bin].in_phase, AXES) + checksum(tide[bin].quadrature, AXES));
    report(sum, seconds);
    return 0;
}
