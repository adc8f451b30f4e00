// Doolittle's factorization in place. gcc starts each iteration of the first `c` with the division of the one before.
#include "../../samples/kernels/harness.h"

enum { N = 150 };

KERNEL void factorize(double (*m)[N])
{
    for (int r = 0; r < N; r++) {
        for (int c = 0; c < r; c++) {
            for (int k = 0; k < c; k++)
                m[r][c] -= m[r][k] * m[k][c]; // LOWER
            m[r][c] /= m[c][c];
        }
        for (int c = r; c < N; c++)
            for (int k = 0; k < r; k++)
                m[r][c] -= m[r][k] * m[k][c]; // UPPER
    }
}

// The same, with each sum in a variable.
KERNEL void with_sums(double (*m)[N])
{
    for (int r = 0; r < N; r++) {
        for (int c = 0; c < r; c++) {
            double rest = m[r][c];
            for (int k = 0; k < c; k++)
                rest -= m[r][k] * m[k][c]; // SUMMED
            m[r][c] = rest / m[c][c];
        }
        for (int c = r; c < N; c++) {
            double rest = m[r][c];
            for (int k = 0; k < r; k++)
                rest -= m[r][k] * m[k][c];
            m[r][c] = rest;
        }
    }
}

int main(int argc, char **argv)
{
    double (*m)[N] = (void *)new_samples(N * N);
    for (int r = 0; r < N; r++)
        m[r][r] += N;
    (argc > 1 && argv[1][0] == 'S' ? with_sums : factorize)(m);
    report(checksum(*m, N * N), 0);
}
