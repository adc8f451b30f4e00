// Rounds a relief to the power levels of an engraver whose head runs down columns, passing each error on.
// Interchange is tempting but illegal: part of the error goes to the row above in the next column.
#include "../kernels/harness.h"
#include <vector>

class Plate {
    std::vector<float> depths;

public:
    const long width, height;

    Plate(long width, long height) : depths(width * height), width(width), height(height) {}
    float &depth(long x, long y) { return depths[y * width + x]; } // HOT
};

static inline void burn(Plate &plate, long x, long y)
{
    const float wanted = plate.depth(x, y); // HOT
    const float level = int(wanted * 4 + 0.5f) * 0.25f, error = wanted - level;
    plate.depth(x, y) = level; // HOT
    plate.depth(x, y + 1) += 0.5f * error; // HOT
    plate.depth(x + 1, y - 1) += 0.25f * error; // HOT
    plate.depth(x + 1, y) += 0.25f * error; // HOT
}

KERNEL void before(Plate &plate)
{
    for (long x = 0; x + 1 < plate.width; ++x)
        for (long y = 1; y + 1 < plate.height; ++y)
            burn(plate, x, y); // HOT
}

KERNEL void after(Plate &plate)
{
    for (long y = 1; y + 1 < plate.height; ++y)
        for (long x = 0; x + 1 < plate.width; ++x)
            burn(plate, x, y);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Plate plate(1100, opt.n);
    for (long y = 0; y < plate.height; ++y)
        for (long x = 0; x < plate.width; ++x)
            plate.depth(x, y) = sample(y * plate.width + x);
    double start = now();
    (opt.after ? after : before)(plate);
    double seconds = now() - start;
    double sum = 0;
    for (long y = 0; y < plate.height; ++y)
        for (long x = 0; x < plate.width; ++x)
            sum += (1 + ((x + y) & 15)) * plate.depth(x, y) * plate.depth(x, y);
    report(sum, seconds);
    return 0;
}
