// Arrays that are known by other names where they are allocated than where they are used.
#include <stdlib.h>

#define APART __attribute__((noinline))
#define NEW_ARRAY(name, n) double *name = checked_alloc((n) * sizeof(double))

enum { N = 4000, ROWS = 40 };

struct grid {
    long n;
    double *heat, *flow;
    double edge[N];
};

double table[N];

APART static void *aligned_or_null(size_t bytes)
{
    void *ret = NULL;
    int err = posix_memalign(&ret, 64, bytes);
    return err ? NULL : ret;
}

APART static void *checked_alloc(size_t bytes)
{
    void *block = aligned_or_null(bytes);
    if (!block) abort();
    return block;
}

APART static int alloc_into(double **out, size_t n)
{
    *out = calloc(n, sizeof **out);
    return !*out;
}

APART static float **new_matrix(int rows, int columns)
{
    float **made = malloc(rows * sizeof *made);
    for (int i = 0; i < rows; i++) made[i] = calloc(columns, sizeof **made);
    return made;
}

// Called with its names crossed. Only `a` is walked in long steps, and so misses most.
APART double crossed(const double *a, const double *b, int n)
{
    double sum = 0;
    for (int i = 0; i < n; i++) sum += b[i % 8] * a[i * 9 % n]; // CROSSED b a
    return sum;
}

APART void clear(volatile double *target, int n)
{
    for (int i = 0; i < n; i++) target[i] = 1; // SEVERAL target
}

APART void members(struct grid *g)
{
    for (long i = 0; i < g->n; i++) g->heat[i] += g->flow[i] * g->edge[i]; // MEMBERS g->heat g->flow g->edge
}

APART float columns(float **cells, int rows, int n)
{
    float sum = 0;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < rows; i++) sum += cells[i][j]; // NESTED cells
    return sum;
}

APART void swapped(double *from, double *to, int n, int steps)
{
    for (int step = 0; step < steps; step++) {
        for (int i = 1; i < n; i++) to[i] = from[i - 1] * 0.5; // SWAPPED to from
        double *held = from;
        from = to;
        to = held;
    }
}

APART double on_stack(int n)
{
    volatile double first[N], second[N], sized[n];
    for (int i = 0; i < n; i++) first[i] = i;
    for (int i = 1; i < n; i++) second[i] = sized[i] = first[i - 1]; // STACK first second sized
    return second[n / 2];
}

int main(int argc, char **argv)
{
    const int n = N * argc;
    NEW_ARRAY(a, n);                               // GET_MACRO
    double *b = checked_alloc(n * sizeof *b), *c;  // GET_WRAPPED
    int failed = alloc_into(&c, n);                // GET_OUT
    struct grid *mesh = calloc(1, sizeof *mesh);
    mesh->heat = (double *)checked_alloc(n * sizeof(double)); // GET_MEMBER
    mesh->flow = c;
    mesh->n = n;
    float **weights = new_matrix(ROWS, n / ROWS); // GET_ROWS
    clear(a, n);
    clear(b, n);
    clear(mesh->heat, n);
    members(mesh);
    swapped(c, table, n, 2 * argc);
    return failed + (crossed(b, a, n) + columns(weights, ROWS, n / ROWS) + on_stack(n) < 0) + !argv;
}
