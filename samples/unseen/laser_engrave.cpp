// Halftones a picture for a laser engraver, passing each dot's error on to its neighbours column by column.
// Interchange is tempting but illegal: a dot passes error to the row above it in the next column.
#include "../kernels/harness.h"
#include <vector>

class Plate {
    std::vector<double> tone;

public:
    const size_t width, height;

    Plate(size_t width, size_t height) : tone(width * height, 1.0), width(width), height(height)
    {
        for (size_t i = 0; i < tone.size(); ++i)
            tone[i] = sample(i);
    }
    double &at(size_t x, size_t y) { return tone[y * width + x]; }

    void burn(size_t x, size_t y)
    {
        const double wanted = at(x, y); // HOT
        const double dot = wanted > 0.5, error = wanted - dot;
        at(x, y) = dot; // HOT
        at(x, y + 1) += 0.5 * error; // HOT
        at(x + 1, y - 1) += 0.25 * error; // HOT
        at(x + 1, y) += 0.25 * error; // HOT
    }
};

KERNEL void before(Plate &plate)
{
    for (size_t x = 0; x + 1 < plate.width; ++x)
        for (size_t y = 1; y + 1 < plate.height; ++y)
            plate.burn(x, y); // HOT
}

KERNEL void after(Plate &plate)
{
    for (size_t y = 1; y + 1 < plate.height; ++y)
        for (size_t x = 0; x + 1 < plate.width; ++x)
            plate.burn(x, y);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Plate plate(opt.n, 3 * opt.n / 2);
    double start = now();
    (opt.after ? after : before)(plate);
    double seconds = now() - start;
    report(checksum(&plate.at(0, 0), plate.width * plate.height), seconds);
    return 0;
}
