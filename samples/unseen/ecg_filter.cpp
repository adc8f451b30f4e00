// Removes mains hum from every lead of a dense heart-mapping recording with a notch filter.
// Each lead is filtered through a strided view of the frames; interchange, with one state per lead.
#include "../kernels/harness.h"
#include <vector>

class Notch {
    double z1 = 0, z2 = 0;

public:
    double operator()(double in)
    {
        const double out = 0.97 * in + z1;
        z1 = 1.84 * (out - in) + z2;
        z2 = 0.97 * in - 0.94 * out;
        return out;
    }
};

class LeadView {
    double *first;
    size_t step, count;

public:
    LeadView(double *first, size_t step, size_t count) : first(first), step(step), count(count) {}
    size_t size() const { return count; }
    double &operator[](size_t t) const { return first[t * step]; }
};

struct Recording {
    static constexpr size_t leads = 252;
    size_t frames;
    std::vector<double> volts;

    explicit Recording(size_t frames) : frames(frames), volts(frames * leads, -0.5)
    {
        for (size_t i = 0; i < volts.size(); ++i)
            volts[i] += sample(i);
    }
    LeadView lead(size_t l) { return {volts.data() + l, leads, frames}; }
    double *frame(size_t t) { return volts.data() + t * leads; }
};

KERNEL void before_filter(LeadView signal)
{
    Notch notch;
    for (size_t t = 0; t < signal.size(); ++t)
        signal[t] = notch(signal[t]); // HOT
}

KERNEL void before(Recording &recording)
{
    for (size_t l = 0; l < Recording::leads; ++l)
        before_filter(recording.lead(l));
}

KERNEL void after(Recording &recording)
{
    std::vector<Notch> notch(Recording::leads);
    for (size_t t = 0; t < recording.frames; ++t) {
        double *frame = recording.frame(t);
        for (size_t l = 0; l < Recording::leads; ++l)
            frame[l] = notch[l](frame[l]);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    Recording recording(opt.n);
    double start = now();
    (opt.after ? after : before)(recording);
    double seconds = now() - start;
    report(checksum(recording.volts.data(), recording.volts.size()), seconds);
    return 0;
}
