// Calls, a loop nest, an allocator and a mapping in few instructions, so that its stream is short.
#include <sys/syscall.h>

static long pool[64];

__attribute__((noipa)) void *malloc(unsigned long bytes) { return pool + bytes % 8; }
__attribute__((noipa)) void free(void *block) { (void)block; }

static long kernel(long number, long first, long second)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    return number;
}

void _start(void)
{
    volatile long *cells = malloc(sizeof pool);
    for (int row = 0; row < 5; row++)
        for (int column = 0; column < 40; column++) cells[column + row] += column;
    free((void *)cells);
    kernel(SYS_brk, kernel(SYS_brk, 0, 0) + 8192, 0);
    kernel(SYS_exit, 0, 0);
}
