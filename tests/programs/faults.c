/* Faults on a known number of pages, in a thread and in a child. Prints its arguments, and exits with 4. */
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGES = 300, PAGE_BYTES = 4096 };

volatile char table[PAGES * PAGE_BYTES] __attribute__((aligned(PAGE_BYTES)));

static void *touch_table(void *unused) {
    for (int page = 0; page < PAGES; page++)
        table[page * PAGE_BYTES] = 1; /* in the thread */
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_create(&thread, NULL, touch_table, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        volatile char *block = mmap(NULL, sizeof table, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise((void *)block, sizeof table, MADV_NOHUGEPAGE);
        for (int page = 0; page < PAGES; page++)
            block[page * PAGE_BYTES] = 1; /* in the child */
        _exit(0);
    }
    wait(NULL);
    for (int index = 1; index < argc; index++)
        printf("[%s]", argv[index]);
    return 4;
}
