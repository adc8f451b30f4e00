// TRAP: gcc -O3 turns the first statement into a memset before the nest. The rest may then be reordered, but not the
// nest as it is written.
#include <stdio.h>

enum { N = 200 };
static double level[N][N], ramp[N][N];

__attribute__((noipa)) static void drain(void)
{
    for (long column = 1; column < N; column++)
        for (long row = 0; row < N; row++) {
            level[column][row] = 0;
            ramp[row][column] += row + 1 < N ? level[column - 1][row + 1] : 1;
        }
}

int main(void)
{
    level[1][32] = 5;
    drain();
    printf("%g\n", ramp[31][2]);
}
