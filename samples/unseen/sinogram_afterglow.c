// Corrects a CT sinogram for the offset, gain and afterglow of each detector channel.
// A callee follows one channel through the row pointers of all views; interchange channels and views.
#include "../kernels/harness.h"

typedef struct {
    float offset, gain, afterglow;
} Channel;

typedef struct {
    int views, channels;
    float **view;
    const Channel *detector;
} Scan;

static float corrected(const Channel *c, float raw, float earlier)
{
    return c->gain * (raw - c->offset) - c->afterglow * earlier;
}

static void correct_channel(Scan *scan, int ch)
{
    const Channel *c = &scan->detector[ch];
    for (int v = 1; v < scan->views; v++)
        scan->view[v][ch] = corrected(c, scan->view[v][ch], scan->view[v - 1][ch]); // HOT
}

static void correct_view(Scan *scan, int v)
{
    for (int ch = 0; ch < scan->channels; ch++)
        scan->view[v][ch] = corrected(&scan->detector[ch], scan->view[v][ch], scan->view[v - 1][ch]);
}

KERNEL void before(Scan *scan)
{
    for (int ch = 0; ch < scan->channels; ch++)
        correct_channel(scan, ch); // HOT
}

KERNEL void after(Scan *scan)
{
    for (int v = 1; v < scan->views; v++)
        correct_view(scan, v);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    enum { CHANNELS = 912 };
    Channel *detector = allocate(CHANNELS, sizeof *detector);
    for (int ch = 0; ch < CHANNELS; ch++)
        detector[ch] = (Channel){0.05 * sample(ch), 0.9 + 0.2 * sample(ch + 7), 0.1 * sample(ch + 13)};
    Scan scan = {opt.n, CHANNELS, allocate(opt.n, sizeof(float *)), detector};
    for (long v = 0; v < opt.n; v++) {
        scan.view[v] = allocate(CHANNELS, sizeof(float));
        for (int ch = 0; ch < CHANNELS; ch++)
            scan.view[v][ch] = sample(v * CHANNELS + ch);
    }
    double start = now();
    (opt.after ? after : before)(&scan);
    double seconds = now() - start;
    double sum = 0;
    for (long v = 0; v < opt.n; v++)
        for (int ch = 0; ch < CHANNELS; ch++)
            sum += (1 + ((v + ch) & 15)) * scan.view[v][ch];
    report(sum, seconds);
    return 0;
}
