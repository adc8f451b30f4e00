// A library, or a second source file. -DSECOND moves its loop to another line and array.
enum { N = 3000 };
__attribute__((visibility("hidden"))) volatile long first_cells[N], second_cells[N];

void sweep(void)
{
#ifndef SECOND
    for (int i = 0; i < N; i++) first_cells[i] = i; // FIRST_SWEEP
#else
    for (int i = 0; i < N; i++) second_cells[i] = i; // SECOND_SWEEP
#endif
}
