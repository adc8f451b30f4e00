// Loops whose iterations begin with a call. With -static -nostdlib and its own stack, every source sees
// the same addresses.
#define N 120
double grid[N][N], corner[3];
static volatile int rows = N, few = 3;

__attribute__((noipa)) static double *at(int row, int column) { return &grid[row][column]; }

void walk(void) {
    for (int i = 0, n = few; i < n; i++) corner[i] = *at(i, 0);
    for (int column = 0, n = rows; column < n; column++)
        for (int row = 0; row < n; row++) *at(row, column) += 1;
}

__asm__(".lcomm stack, 4096; .globl _start; _start: lea stack+4096(%rip), %rsp; call walk;"
        "mov $60, %eax; xor %edi, %edi; syscall");
