// A program to study: a struct with holes, a call tree with known counts, and one loop that vectorizes beside
// one that cannot. Usage: particles N [faulty]
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 40 };

typedef struct {
    char kind;
    double position;
    short cell;
    double speed[2];
    char is_alive;
} Particle;

struct Settings {
    char is_verbose;
    long count;
};

__attribute__((noinline)) double push(Particle *all, long n)
{
    double x = 0.5;
    for (long i = 0; i < n; i++) // CARRIED
        all[i].position = x = 1 / (1 + 1 / (1 + 1 / (1 + x + all[i].speed[0]))); // HOT
    return x;
}

__attribute__((noinline)) double simulate(long n)
{
    Particle *all = calloc(n, sizeof *all);
    double sum = 0;
    for (int round = 0; all && round < ROUNDS; round++) sum += push(all, n);
    free(all);
    return sum;
}

__attribute__((noinline)) int peek(const int *values, long index)
{
    return values[index]; // BEYOND
}

int main(int argc, char **argv)
{
    struct Settings settings = {0, argc > 1 ? atol(argv[1]) : 1000};
    const long n = settings.count;
    int *numbers = malloc((n + 1) * sizeof *numbers);
    if (n < 1 || !numbers) return 2;
    for (long i = 0; i < n; i++) numbers[i] = (int)i; // PLAIN
    if (argc > 2 && peek(numbers, n) == 7) puts("seven"); // UNSET
    if (argc > 2 && peek(numbers, n + 1) == 7) fputs("seven\n", stderr);
    printf("<script>document.title='taken'</script> %.6f %d\n", simulate(n), peek(numbers, n - 1));
    return 0;
}
