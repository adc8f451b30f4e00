// `divide` does a third of its work for `solve`. The CPU time of that goes to the file `seconds`.
#include <stdio.h>

#include "work.h"

static volatile double value = 3;

OPAQUE static void divide(long count)
{
    for (long i = 0; i < count; i++) value = 7 / value + 1;
}

OPAQUE void solve(long count) { divide(count), STAY(); }

int main(void)
{
    divide(16000000);
    const double start = cpu_seconds();
    solve(8000000);
    return fprintf(fopen("seconds", "w"), "%f\n", cpu_seconds() - start) < 0;
}
