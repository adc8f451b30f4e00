// Multiplies a frame of audio by a window, and either rectifies it or adds it to the output.
// Problem (a small one): the option is tested for every sample, though it never changes within a call. Fix:
// unswitch the loop.
#include <cmath>
#include <vector>

#include "harness.h"

using Signal = std::vector<double>;

KERNEL void before(const Signal &in, const Signal &window, bool rectify, Signal &out)
{
    for (size_t i = 0; i < in.size(); i++) {
        if (rectify) // HOT
            out[i] = std::fabs(in[i] - 0.5) * window[i]; // HOT
        else
            out[i] += in[i] * window[i]; // HOT
    }
}

KERNEL void after(const Signal &in, const Signal &window, bool rectify, Signal &out)
{
    if (rectify) {
        for (size_t i = 0; i < in.size(); i++)
            out[i] = std::fabs(in[i] - 0.5) * window[i];
    } else {
        for (size_t i = 0; i < in.size(); i++)
            out[i] += in[i] * window[i];
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    Signal in(opt.n), window(opt.n), out(opt.n);
    for (long i = 0; i < opt.n; i++) {
        in[i] = sample(i);
        window[i] = 1 - std::fabs(2.0 * i / opt.n - 1);
    }

    const double start = now();
    for (int rep = 0; rep < 2000; rep++)
        (opt.after ? after : before)(in, window, rep % 4 == 0, out);
    const double seconds = now() - start;

    report(checksum(out.data(), opt.n), seconds);
    return 0;
}
