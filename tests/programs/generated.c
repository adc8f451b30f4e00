// Runs code that it has written, and leaves a perf map of the kind that its argument names.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static long cells[4096];

int main(int argc, char **argv)
{
    // fill: mov [rdi + 8 * rsi - 8], rsi; dec rsi; jnz fill; ret
    static const unsigned char fill[] = {0x48, 0x89, 0x74, 0xf7, 0xf8, 0x48, 0xff, 0xce, 0x75, 0xf6, 0xc3};
    void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc < 2 || code == MAP_FAILED) return 1;
    memcpy(code, fill, sizeof fill);

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    puts(path);
    unlink(path);
    if (strcmp(argv[1], "none")) {
        FILE *map = fopen(path, "wx");
        if (!map) return 1;
        fprintf(map, "no entry\n%lx %zx JS:*fill cells.js:3\n", (unsigned long)code, sizeof fill);
        fclose(map);
    }
    const struct timespec long_ago[2] = {{.tv_sec = 1000000000}, {.tv_sec = 1000000000}};
    if (!strcmp(argv[1], "stale")) utimensat(AT_FDCWD, path, long_ago, 0);

    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
        for (int round = 0; round < 100; round++) ((void (*)(long *, long))code)(cells, 4096);
    return 0;
}
