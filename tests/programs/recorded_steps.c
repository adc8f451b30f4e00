// A time step that repeats two nests, and also reads a source and notes a receiver.
#include <stdio.h>

enum { N = 600, STEPS = 16 };
static double speed[N][N], stress[N][N], memory[N][N], source[STEPS], receiver[STEPS];

int main(void)
{
    for (int t = 0; t < STEPS; t++)
        source[t] = t % 5;
    for (int t = 0; t < STEPS; t++) {
        for (int j = 1; j < N; j++)
            for (int i = 1; i < N; i++) {
                memory[j][i] = 0.5 * memory[j][i] + speed[j][i] - speed[j - 1][i];
                stress[j][i] += memory[j][i];
            }
        for (int j = 0; j < N - 1; j++)
            for (int i = 0; i < N - 1; i++)
                speed[j][i] += 0.1 * (stress[j + 1][i] - stress[j][i]);
        speed[N / 2][N / 2] += source[t];
        receiver[t] = speed[N / 2 + 3][N / 2];
    }
    for (int t = 0; t < STEPS; t++)
        printf("%g\n", receiver[t]);
}
