// A long set-up, then a short solver. `--function solve` should cost little more than Valgrind with no tool.
#include <stdio.h>
enum { N = 4096 };
static unsigned mesh[N];
static double grid[500][500];
__attribute__((noinline)) void setup(void) {
    for (unsigned s = 0; s < 50000; s++)
        for (unsigned i = 1; i < N; i++) mesh[(i * 7 + s) % N] += mesh[i - 1] ^ s;
}
__attribute__((noinline)) void solve(void) {
    for (int x = 0; x < 500; x++)
        for (int y = 0; y < 500; y++) grid[y][x] += mesh[x]; // HOT
}
int main(void) {
    setup();
    solve();
    printf("%g\n", grid[3][4]);
}
