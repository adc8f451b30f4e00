// Escape times of the Mandelbrot set. Arithmetic dominates, so there is nothing to gain in memory.
// Usage: mandelbrot [N]. With -fopenmp, rows are shared among threads.
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ITERATIONS = 100 };

static int escape_time(double re, double im)
{
    double x = 0, y = 0;
    int iterations = 0;
    while (x * x + y * y <= 4 && iterations < MAX_ITERATIONS) {
        const double next_x = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next_x;
        iterations++;
    }
    return iterations;
}

__attribute__((noinline)) void render(long n, int *image)
{
#pragma omp parallel for schedule(dynamic, 8)
    for (long row = 0; row < n; row++)
        for (long column = 0; column < n; column++)
            image[row * n + column] = escape_time(3.0 * column / n - 2, 3.0 * row / n - 1.5); // HOT
}

int main(int argc, char **argv)
{
    const long n = argc > 1 ? atol(argv[1]) : 800;
    if (n < 1 || n > 40000) {
        fprintf(stderr, "usage: %s [N]   (N from 1 to 40000)\n", argv[0]);
        return 2;
    }
    int *image = malloc(n * n * sizeof *image);
    if (!image) return 1;

    render(n, image);

    long sum = 0;
    for (long i = 0; i < n * n; i++) sum += image[i];
    printf("checksum %ld\n", sum);
    return 0;
}
