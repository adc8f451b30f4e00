// Long strides that the plainest interchange, padding or tile does not reach.
#include "../../samples/kernels/harness.h"

// Each cohort runs down a diagonal, and the last ones end early.
KERNEL void band(long weeks, long ages, double *table)
{
    for (long born = 0; born < weeks; born++)
        for (long week = born; week < (born + ages - 1 < weeks ? born + ages - 1 : weeks); week++)
            table[(week + 1) * ages + week - born + 1] += 0.5 * table[week * ages + week - born]; // BAND
}

// A plane has 64 rows, so a line more in each row is a page more in each plane.
KERNEL void plane(long side, long layers, double *cube)
{
    for (long y = 0; y < side; y++)
        for (long x = 0; x < side; x++)
            for (long z = 1; z < layers; z++)
                cube[(z * side + y) * side + x] += 0.5 * cube[((z - 1) * side + y) * side + x]; // PLANE
}

// The outermost loop walks along the rows of one array, and the innermost along those of the other.
KERNEL void tensor(long n, const double *from, double *to)
{
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
            for (long k = 0; k < n; k++)
                for (long l = 0; l < n; l++)
                    to[((i * n + j) * n + k) * n + l] = from[((l * n + k) * n + j) * n + i]; // TENSOR
}

int main(int argc, char **argv)
{
    const long count = 64 * 64 * 64 * 64;
    double *from = allocate(count, sizeof *from), *to = allocate(count, sizeof *to);
    if (argc > 1 && argv[1][0] == 'B')
        band(1500, 300, to);
    if (argc > 1 && argv[1][0] == 'P')
        for (int pass = 0; pass < 10; pass++)
            plane(64, 40, to);
    if (argc > 1 && argv[1][0] == 'T')
        tensor(64, from, to);
    return to[count - 1] != 0;
}
