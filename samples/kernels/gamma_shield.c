// Scores the dose of gamma rays that collide in the voxels of a shield, in the order they arrive.
// Each collision waits for a random voxel before its work can start; prefetch a later voxel.
#include "../kernels/harness.h"
#include <stdint.h>

enum { VOXELS = 1 << 22, STEPS = 8, AHEAD = 16 };

typedef struct {
    double density, absorption, dose, hits;
} Voxel;

typedef struct {
    uint32_t voxel;
    float energy;
} Collision;

// Attenuates the photon in short steps across the voxel, and returns the energy that escapes.
static inline double collide(Voxel *v, double energy)
{
    const double density = v->density, absorption = v->absorption; // HOT
    double left = energy;
    for (int step = 0; step < STEPS; step++)
        left -= 0.02 * left * (absorption + density * left);
    v->dose += energy - left; // HOT
    v->hits += 1; // HOT
    return left;
}

KERNEL double before(Voxel *shield, const Collision *log, long count)
{
    double escaped = 0;
    for (long c = 0; c < count; c++)
        escaped += collide(&shield[log[c].voxel], log[c].energy); // HOT
    return escaped;
}

KERNEL double after(Voxel *shield, const Collision *log, long count)
{
    double escaped = 0;
    for (long c = 0; c < count; c++) {
        if (c + AHEAD < count)
            __builtin_prefetch(&shield[log[c + AHEAD].voxel], 1);
        escaped += collide(&shield[log[c].voxel], log[c].energy);
    }
    return escaped;
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    Voxel *shield = allocate(VOXELS, sizeof *shield);
    for (long v = 0; v < VOXELS; v++)
        shield[v] = (Voxel){sample(v), sample(3 * v + 1), 0, 0};
    Collision *log = allocate(n, sizeof *log);
    uint64_t state = 1;
    for (long c = 0; c < n; c++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        log[c] = (Collision){(state >> 33) % VOXELS, (float)(2 * sample(c))};
    }
    double start = now();
    double sum = (opt.after ? after : before)(shield, log, n);
    double seconds = now() - start;
    for (long v = 0; v < VOXELS; v++)
        sum += (1 + (v & 15)) * shield[v].dose;
    report(sum, seconds);
    return 0;
}
