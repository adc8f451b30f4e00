// Functions that compute for a known CPU time, and whose names show which part of a run a sample came from.
#include <time.h>

#define OPAQUE __attribute__((noinline, used))
// Keeps the call before it from becoming a jump.
#define STAY() ({ __asm__ volatile(""); })

OPAQUE static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

// Each has a factor of its own, so that the compiler cannot merge them.
#define WORK(name, factor)                                                  \
    OPAQUE static void name(double seconds)                                 \
    {                                                                       \
        volatile unsigned state = 1;                                        \
        for (const double end = cpu_seconds() + seconds; cpu_seconds() < end;) \
            for (int i = 0; i < 2000000; i++) state = state * factor + i;    \
    }

WORK(wanted, 7)
WORK(unwanted, 11)

typedef void Work(double seconds);
