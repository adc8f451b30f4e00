// Goes past the limit that its argument names.
#include <stdlib.h>
#include <string.h>

volatile long cells[4096], two = 2, many = 500;

#define LOOP(counter) for (long counter = 0; counter < two; counter++)

__attribute__((noinline)) void eight_loops(void)
{
    LOOP(a) LOOP(b) LOOP(c) LOOP(d) LOOP(e) LOOP(f) LOOP(g)
    for (long i = 0, end = many; i < end; i++)
        cells[i + a + b + c + d + e + f + g] = i; // EIGHT
}

__attribute__((noinline)) void nine_loops(void)
{
    LOOP(a) LOOP(b) LOOP(c) LOOP(d) LOOP(e) LOOP(f) LOOP(g) LOOP(h)
    for (long i = 0, end = many; i < end; i++)
        cells[i + a + b + c + d + e + f + g + h] = i; // NINE
}

__attribute__((noinline)) void long_function(void)
{
    __asm__ volatile("jmp 1f; .skip 140000, 0x90; 1:");
    for (long i = 0; i < 100000; i++) cells[i % 4096] = i; // LONG
}

// The C library's allocator would take most of the time. These blocks are never touched, so they need not exist.
__attribute__((noipa)) void *valloc(size_t bytes)
{
    static size_t next = 1UL << 44;
    return (void *)(next += bytes);
}

__attribute__((noinline)) void many_sites(void)
{
    __asm__ volatile(".rept 300000; movq %%rcx, (%0); .endr" : : "a"(cells) : "memory");
}

__attribute__((noipa)) long recurse(long depth)
{
    volatile long own = depth;
    return depth ? recurse(depth - 1) + own : 0; // RECURSE
}

int main(int argc, char **argv)
{
#define IS(mode) (argc > 1 && !strcmp(argv[1], mode))
    if (IS("eight")) eight_loops();
    if (IS("nine")) nine_loops();
    if (IS("long")) long_function();
    if (IS("blocks"))
        for (long left = atol(argv[2]); left > 0; left--) cells[0] = (long)valloc(16);
    if (IS("sites")) many_sites();
    if (IS("calls")) recurse(atol(argv[2]));
    return 0;
}
