// A chain of divisions, and then a walk down columns whose CPU time it appends to the file `seconds`.
// Standard input gives the rounds of each. With `fail` or `skip` as its argument, it does that in its second run.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { N = 1100 };
static double table[N][N], sums[N];

__attribute__((noipa)) static double divide(long rounds, double x) {
    for (long i = 0; i < rounds; i++) x = 1 + 1 / x; // DIVIDE
    return x;
}

__attribute__((noipa)) static void add_columns(void) {
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++) sums[j] += table[i][j]; // COLUMNS
}

int main(int argc, char **argv) {
    long divisions = 0, passes = 0;
    int is_second = argc > 1 && !fopen("mark", "wx");
    if (is_second && argv[1][0] == 'f') return 3;
    if (is_second || scanf("%ld %ld", &divisions, &passes) != 2) divisions = passes = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) table[i][j] = i - j;
    double x = divide(divisions, 1);
    clock_t began = clock();
    for (long pass = 0; pass < passes; pass++) add_columns();
    FILE *log = fopen("seconds", "a");
    fprintf(log, "%f\n", (double)(clock() - began) / CLOCKS_PER_SEC);
    fclose(log);
    printf("%g %g\n", x, sums[7]);
}
