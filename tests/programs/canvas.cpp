// Paints column by column, with a virtual call for each pixel.
#include <cstdio>
#include <vector>

struct Target {
    virtual void paint(long x, long y, double shade) = 0;
};

struct Canvas : Target {
    long width;
    std::vector<double> pixels;
    explicit Canvas(long side) : width(side), pixels(side * side) {}
    __attribute__((noinline)) void paint(long x, long y, double shade) override
    {
        if (x >= 0 && x < width) pixels[y * width + x] += shade; // HOT
    }
};

__attribute__((noipa)) void fill(Target &target, long side)
{
    for (long x = 0; x < side; x++)
        for (long y = 0; y < side; y++) target.paint(x, y, 0.5);
}

int main(int argc, char **)
{
    Canvas canvas(1200 + argc);
    fill(canvas, canvas.width);
    std::printf("%g\n", canvas.pixels[1]);
}
