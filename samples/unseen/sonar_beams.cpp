// Forms the beams of a towed sonar array by delaying and summing its hydrophones.
// The channels are 16 KiB apart, so samples of the same time share a cache set; pad each channel.
#include "../kernels/harness.h"
#include <array>
#include <memory>
#include <vector>

constexpr int PHONES = 64, SAMPLES = 4096, MAX_DELAY = 16;
constexpr int OUTPUTS = SAMPLES - MAX_DELAY;

template <int Pitch> struct Ping {
    float channel[PHONES][Pitch];

    void record()
    {
        for (int h = 0; h < PHONES; ++h)
            for (int t = 0; t < SAMPLES; ++t)
                channel[h][t] = float(sample(h * SAMPLES + t) - 0.5);
    }
};

struct Steering {
    std::array<int, PHONES> delay;
    std::array<float, PHONES> shading;

    explicit Steering(double sine)
    {
        for (int h = 0; h < PHONES; ++h) {
            const double x = (h + 0.5) / PHONES;
            delay[h] = int(MAX_DELAY * sine * x);
            shading[h] = float(4 * x * (1 - x));
        }
    }
};

template <int Pitch> static inline double beam_power(const Ping<Pitch> &ping, const Steering &beam)
{
    double power = 0;
    for (int t = 0; t < OUTPUTS; ++t) {
        float pressure = 0;
        for (int h = 0; h < PHONES; ++h)
            pressure += beam.shading[h] * ping.channel[h][t + beam.delay[h]]; // HOT
        power += pressure * pressure;
    }
    return power / OUTPUTS;
}

KERNEL void before(const Ping<SAMPLES> &ping, const std::vector<Steering> &beams, std::vector<double> &power)
{
    for (size_t b = 0; b < beams.size(); ++b)
        power[b] = beam_power(ping, beams[b]); // HOT
}

KERNEL void after(const Ping<SAMPLES + 16> &ping, const std::vector<Steering> &beams, std::vector<double> &power)
{
    for (size_t b = 0; b < beams.size(); ++b)
        power[b] = beam_power(ping, beams[b]);
}

template <int Pitch, class Kernel> static void listen(Kernel kernel, int count)
{
    auto ping = std::make_unique<Ping<Pitch>>();
    ping->record();
    std::vector<Steering> beams;
    for (int b = 0; b < count; ++b)
        beams.emplace_back(double(b) / count);
    std::vector<double> power(count);
    double start = now();
    kernel(*ping, beams, power);
    double seconds = now() - start;
    report(checksum(power.data(), count), seconds);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    if (opt.after)
        listen<SAMPLES + 16>(after, opt.n);
    else
        listen<SAMPLES>(before, opt.n);
    return 0;
}
