// Leaves and enters loops in every irregular way, then walks down columns while a timer interrupts it.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <sys/mman.h>
#include <sys/time.h>
#include <vector>

static std::jmp_buf escape;
static sigjmp_buf recovery;
static volatile long counts[64];

__attribute__((noinline)) static void descend(int depth, bool throws)
{
    for (int branch = 0; branch < 3; branch++) {
        counts[depth] = counts[depth] + 1;
        if (depth > 0) descend(depth - 1, throws);
        if (depth == 4 && branch == 1) throws ? throw depth : std::longjmp(escape, 1);
    }
}

static void tick(int)
{
    for (int i = 0; i < 64; i++) counts[i] = counts[i] + 1;
}

static void run_generated_code()
{
    // mov ecx, 1000; again: mov rax, [rsp]; dec ecx; jnz again; ret; then a byte that is no instruction.
    const unsigned char code[] = {0xb9, 0xe8, 3, 0, 0, 0x48, 0x8b, 4, 0x24, 0xff, 0xc9, 0x75, 0xf8, 0xc3, 0x06};
    char *page = (char *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::memcpy(page, code, sizeof code);
    std::signal(SIGILL, [](int) { siglongjmp(recovery, 1); });
    ((void (*)())page)();
    if (!sigsetjmp(recovery, 1)) ((void (*)())(page + sizeof code - 1))();
}

__attribute__((noinline)) static void scale(long n, double *grid)
{
    for (long column = 0; column < n; column++)
        for (long row = 0; row < n; row++) grid[row * n + column] *= 1.5; // HOT
}

__attribute__((noinline)) static void leave_by_longjmp()
{
    if (!setjmp(escape)) descend(8, false);
}

int main(int argc, char **)
{
    for (int round = 0; round < 20; round++) {
        leave_by_longjmp();
        try {
            descend(8, true);
        } catch (int) {
        }
        run_generated_code();
    }
    const long n = 1500 + argc;
    std::vector<double> grid(n * n, 1);
    std::signal(SIGALRM, tick);
    const itimerval often = {{0, 2000}, {0, 2000}};
    setitimer(ITIMER_REAL, &often, nullptr);
    for (int round = 0; round < 3; round++) scale(n, grid.data());
    std::printf("%g\n", grid[n]);
}
