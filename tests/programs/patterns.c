// Loops of many shapes. With no C library and a stack of its own, every address is the same in every run.
// Build with -static -nostdlib -fno-stack-protector.
enum { N = 64 };
#define KERNEL __attribute__((noipa)) static

double grid[N][N], line[N * N];
int order[N * N];
char text[N * N] = "Valgrind names only files that have initialised data.";
_Alignas(16) char stack[4096];

KERNEL void rows(int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) grid[i][j] = i + j;
}

KERNEL void columns(int n)
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) line[j] += grid[i][j]; // COLUMNS
}

KERNEL void triangle(int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++) grid[j][i] = grid[i][j];
}

KERNEL void backwards(int n)
{
    for (int i = n - 1; i >= 0; i--) order[i] = i * i % n;
}

KERNEL void gather(int n)
{
    for (int i = 0; i < n; i++) line[order[i]] += 1;
}

KERNEL void branches(int n)
{
    for (int i = 0; i < n; i++)
        if (i / 50 % 2 || i % 7 == 0) text[i] = 1;
        else order[i]++;
}

KERNEL void bump(double *cell) { *cell += 1; }

KERNEL void calls(int n)
{
    for (int i = 0; i < n; i += 3) bump(&line[i]);
}

KERNEL void straddles(int n)
{
    typedef long Unaligned __attribute__((aligned(1), may_alias));
    for (int i = 0; i + 8 < n; i += 13) *(Unaligned *)(text + i) += i;
}

// Both loads fall into one set of a small cache.
KERNEL void conflicts(int n)
{
    for (int i = 0; i < n; i++) line[i] = line[i + 1024] + line[i + 2048];
}

// A call to skip before the caches hold anything, since only lackey warms them from the start.
KERNEL void commence(void) {}

void run(void)
{
    commence();
    rows(N), columns(N), triangle(N), backwards(N * N), gather(N * N);
    branches(N * N), calls(N * N), straddles(N * N), conflicts(1024);
}

__asm__(".globl _start\n_start: lea stack+4096(%rip), %rsp; call run; mov $231, %eax; xor %edi, %edi; syscall\n"
        ".type _start, @function\n.size _start, . - _start");
