// Spreads a clap through the floor plan of a concert hall and records it at a few seats.
// Nothing is wrong: the sweep follows the rows, and the side walls are a small part of the work.
#include "../kernels/harness.h"
#include <array>
#include <utility>
#include <vector>

class Hall {
public:
    Hall(long length, long width) : length_(length), width_(width), now_(length * width), old_(now_)
    {
        now_[at(length / 8, width / 2)] = 1;
    }

    void step()
    {
        for (long y = 1; y < length_ - 1; ++y) {
            const double *row = &now_[at(y, 0)], *front = row - width_, *back = row + width_;
            double *out = &old_[at(y, 0)];
            for (long x = 1; x < width_ - 1; ++x)
                out[x] = 0.5 * (row[x - 1] + row[x + 1] + front[x] + back[x]) - out[x]; // HOT
        }
        std::swap(now_, old_);
        reflect();
    }

    double pressure(long y, long x) const { return now_[at(y, x)]; }
    long length() const { return length_; }
    long width() const { return width_; }

private:
    long at(long y, long x) const { return y * width_ + x; }

    void reflect()
    {
        for (long x = 0; x < width_; ++x) {
            now_[at(0, x)] = 0.9 * now_[at(1, x)];
            now_[at(length_ - 1, x)] = 0.6 * now_[at(length_ - 2, x)];
        }
        for (long y = 0; y < length_; ++y) {
            now_[at(y, 0)] = 0.8 * now_[at(y, 1)];
            now_[at(y, width_ - 1)] = 0.8 * now_[at(y, width_ - 2)];
        }
    }

    long length_, width_;
    std::vector<double> now_, old_;
};

constexpr int STEPS = 260;
constexpr std::array<double, 3> SEATS = {0.25, 0.5, 0.75};

static inline void listen(Hall &hall, std::vector<double> &recording)
{
    for (int t = 0; t < STEPS; ++t) {
        hall.step(); // HOT
        for (double seat : SEATS)
            recording.push_back(hall.pressure(seat * hall.length(), hall.width() / 3));
    }
}

KERNEL void before(Hall &hall, std::vector<double> &recording)
{
    listen(hall, recording); // HOT
}

KERNEL void after(Hall &hall, std::vector<double> &recording)
{
    listen(hall, recording);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Hall hall(opt.n, opt.n * 3 / 4);
    std::vector<double> recording;
    double start = now();
    (opt.after ? after : before)(hall, recording);
    double seconds = now() - start;
    report(checksum(recording.data(), recording.size()), seconds);
    return 0;
}
