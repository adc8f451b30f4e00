// The outer loop of an OpenMP nest ends in an inlined helper. The finding should call it `unit`, at its own line.
#include <math.h>
#include <stdio.h>
#include <string.h>
enum { IN = 60000, OUT = 32 };
static float w[IN][OUT], x[IN], y[OUT];
float soften(float v) {
    return 1.0 / (2.0 + exp(-v));
}
__attribute__((noipa)) void columns(int ins, int outs) {
#pragma omp parallel for schedule(static)
    for (int unit = 0; unit < outs; unit++) {
        float s = 0;
        for (int i = 0; i < ins; i++) s += w[i][unit] * x[i]; // HOT
        y[unit] = soften(s);
    }
}
__attribute__((noipa)) void rows(int ins, int outs) {
    float s[OUT] = {0};
    for (int i = 0; i < ins; i++)
        for (int unit = 0; unit < outs; unit++) s[unit] += w[i][unit] * x[i];
    for (int unit = 0; unit < outs; unit++) y[unit] = soften(s[unit]);
}
int main(int argc, char **argv) {
    if (argc < 2) return 2;
    for (int i = 0; i < IN; i++) x[i] = 1e-5, w[i][i % OUT] = 1;
    for (int s = 0; s < 10; s++) (strcmp(argv[1], "after") ? columns : rows)(IN, OUT);
    printf("%g\n", y[3]);
}
