// Two legal interchanges: one that better, blocked orders hide, and one over more row pointers than a gather may have.
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 6, MODES = 500, ROWS = 70000, FIELDS = 24 };
double state[CELLS][CELLS][MODES], basis[MODES][MODES], next[MODES];

__attribute__((noinline)) void change_basis(int cells, int modes)
{
    for (int x = 0; x < cells; x++)
        for (int y = 0; y < cells; y++) {
            for (int to = 0; to < modes; to++) {
                next[to] = 0;
                for (int from = 0; from < modes; from++)
                    next[to] += state[x][y][from] * basis[from][to];
            }
            for (int to = 0; to < modes; to++)
                state[x][y][to] = next[to] / 2;
        }
}

__attribute__((noinline)) void offset(float **table, int rows, int fields)
{
    for (int field = 0; field < fields; field++)
        for (int row = 0; row < rows; row++)
            table[row][field] += field;
}

int main(int argc, char **argv)
{
    (void)argv;
    float **table = malloc(ROWS * sizeof *table);
    for (int row = 0; row < ROWS; row++)
        table[row] = calloc(FIELDS + row % 5, sizeof **table);
    change_basis(CELLS + 1 - argc, MODES + 1 - argc);
    for (int pass = 0; pass < 2; pass++)
        offset(table, ROWS + 1 - argc, FIELDS + 1 - argc);
    printf("%g\n", state[1][2][3] + table[9][9]);
}
