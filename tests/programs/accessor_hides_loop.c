// The slow access is inlined from another file. The finding should show the loops in `turn`, which must change.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "plane.h"
__attribute__((noipa)) static void turn(struct plane a, struct plane b, long n) {
    for (long y = 0; y < n; y++)
        for (long x = 0; x < n; x++)
            set(b, n - 1 - y, x, get(a, x, y)); // HOT
}
__attribute__((noipa)) static void turn_tiled(struct plane a, struct plane b, long n) {
    for (long y0 = 0; y0 < n; y0 += 16)
        for (long x0 = 0; x0 < n; x0 += 16)
            for (long y = y0; y < y0 + 16; y++)
                for (long x = x0; x < x0 + 16; x++) set(b, n - 1 - y, x, get(a, x, y));
}
int main(int argc, char **argv) {
    if (argc < 2) return 2;
    long n = 1536;
    struct plane a = {n, malloc(n * n * 4)}, b = {n, malloc(n * n * 4)};
    for (long i = 0; i < n * n; i++) a.px[i] = i;
    for (int s = 0; s < 8; s++) (strcmp(argv[1], "after") ? turn : turn_tiled)(a, b, n);
    printf("%u\n", b.px[12345]);
}
