// Touches each kind of memory once, on a line of its own.
#include <stdlib.h>
#include <sys/mman.h>

enum { N = 2000 };
#define FILL(array) \
    for (int i = 0; i < N; i++) ((volatile long *)(array))[i] = i

long table[N];

int main(void)
{
    long local[N];
    FILL(local); // USE_STACK
    FILL(table); // USE_GLOBAL

    long *plain = malloc(sizeof table); // GET_MALLOC
    FILL(plain);                        // USE_MALLOC
    free(plain);
    // The allocator hands out the same addresses again.
    long *again = malloc(sizeof table); // GET_AGAIN
    FILL(again);                        // USE_AGAIN
    long *zeroed = calloc(N, sizeof(long)); // GET_CALLOC
    FILL(zeroed);                           // USE_CALLOC
    long *grown = realloc(again, 100 * sizeof table); // GET_REALLOC
    FILL(grown + 99 * N);                             // USE_REALLOC
    void *aligned;
    if (posix_memalign(&aligned, 4096, sizeof table)) return 1; // GET_ALIGNED
    FILL(aligned);                                              // USE_ALIGNED
    long *mapped = mmap(0, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // GET_MMAP
    FILL(mapped);                                                                                // USE_MMAP
    return 0;
}
