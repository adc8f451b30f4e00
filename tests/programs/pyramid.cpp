// A walk down the columns through accessors, between long calls that make each image. The sizes halve.
#include <cstdio>
#include <vector>

#define APART __attribute__((noinline, noipa))

struct Image {
    int width, height;
    std::vector<float> data;
    APART Image(int width, int height) : width(width), height(height), data(width * height)
    {
        for (int pass = 0; pass < 4; pass++)
            for (size_t i = 0; i < data.size(); i++) data[i] += (i + pass) % 7;
    }
    APART float get(int x, int y) const { return data[y * width + x]; } // HOT
    APART void set(int x, int y, float value) { data[y * width + x] = value; } // HOT
};

APART double gradients(const std::vector<Image> &octaves)
{
    double sum = 0;
    for (const Image &image : octaves)
        for (int level = 0; level < 3; level++) {
            Image slope(image.width, image.height);
            for (int x = 1; x < image.width - 1; x++)
                for (int y = 0; y < image.height; y++)
                    slope.set(x, y, image.get(x + 1, y) - image.get(x - 1, y));
            sum += slope.data[level + 1];
        }
    return sum;
}

int main() { std::printf("%g\n", gradients({Image(500, 500), Image(250, 250)})); }
