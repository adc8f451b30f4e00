// Calls `advance_once` 300 times. Only the calls numbered 201 and 202 do the wanted work, and their neighbours do other work.
// Usage: counted plain|recursive|escaping|threaded|forking|region|loaded|waiting|timed   It prints `done`, and exits with 3.
// With -DLIBRARY it is the library that `loaded` needs, as ./library.
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define IS(name) !strcmp(mode, name)

static const char *mode = "";

#ifdef __cplusplus
#define ESCAPE() throw 1
#define CATCHING(call) try { call; } catch (int) {}
#else
static jmp_buf escape;
#define ESCAPE() longjmp(escape, 1)
#define CATCHING(call) if (!setjmp(escape)) call
#endif

OPAQUE static void work_of(int number)
{
    if (number == 201 || number == 202) wanted(0.1);
    if (number == 200 || number == 203) unwanted(0.05);
    STAY();
}

OPAQUE static void region(int number)
{
#pragma omp parallel num_threads(2)
    work_of(number);
}

#ifdef LIBRARY
#define advance_once advance_in_library
#endif

OPAQUE void advance_once(int number, int depth)
{
    if (depth > 0) advance_once(number, depth - 1);
    else if (IS("region")) region(number);
    else work_of(number);
    if (IS("escaping")) ESCAPE();
    STAY();
}

static inline __attribute__((always_inline)) void advance_inline(int number) { work_of(number), work_of(0); }

static void *in_thread(void *number) { return advance_once((long)number, 0), number; }

int main(int argc, char **argv)
{
    mode = argv[argc - 1];
    void (*volatile advance)(int, int) = advance_once;
    if (IS("loaded")) advance = (void (*)(int, int))dlsym(dlopen("./library", RTLD_NOW), "advance_in_library");
    if (IS("waiting")) getchar();
    if (IS("timed")) unwanted(0.02), sleep(2), wanted(0.2), sleep(3), unwanted(0.05);
    for (volatile long number = 1; number <= 300 && !(IS("timed")); number++) {
        pthread_t thread;
        if (IS("forking") && number == 100 && fork()) return wait(NULL), 3;
        if (IS("threaded")) pthread_create(&thread, NULL, in_thread, (void *)number), pthread_join(thread, NULL);
        else CATCHING(advance(number, IS("recursive") || IS("escaping") ? number / 2 : 0));
    }
    advance_inline(argc);
    puts("done");
    return 3;
}
