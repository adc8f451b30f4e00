// `kernel` has its loop in the cache line of its entry, and so has the function after it.
// Usage: neighbours own|other   With `other`, OpenMP's workers run that loop while the calls of `neighbour` are counted.
#include <stdio.h>
#include <string.h>

#include "work.h"

void kernel(long count), neighbour(void (*)(void));
__asm__(".text\n.p2align 6\n"
        ".type kernel, @function\nkernel: .cfi_startproc\nnop\n1: dec %rdi\njnz 1b\nret\n.cfi_endproc\n.size kernel, . - kernel\n"
        ".type neighbour, @function\nneighbour: .cfi_startproc\njmp *%rdi\n.cfi_endproc\n.size neighbour, . - neighbour\n.p2align 6");

static void region(void)
{
#pragma omp parallel num_threads(2)
    for (const double end = cpu_seconds() + 0.1; cpu_seconds() < end;) kernel(3000000);
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 3; i++) strcmp(argv[argc - 1], "own") ? neighbour(region) : kernel(200000000);
    puts("done");
    return 3;
}
