// Generated code adds two numbers, and the second is readable only once a handler has seen the fault.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096 };
static double *guarded;

static void allow(int number)
{
    (void)number;
    mprotect(guarded, PAGE, PROT_READ);
}

int main(void)
{
    // movsd (%rdi), %xmm0; addsd (%rsi), %xmm0; ret
    const unsigned char add[] = {0xf2, 0x0f, 0x10, 0x07, 0xf2, 0x0f, 0x58, 0x06, 0xc3};
    void *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    guarded = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const double first = 1.25;
    *guarded = 2.25;
    mprotect(guarded, PAGE, PROT_NONE);
    signal(SIGSEGV, allow);
    memcpy(code, add, sizeof add);
    printf("%g\n", ((double (*)(const double *, const double *))code)(&first, guarded));
    return 0;
}
