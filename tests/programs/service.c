// Runs until its input ends, and then exits with 0 if none of its system calls was disturbed.
// One thread computes, one sleeps, one waits for events, and one writes large blocks to a slow reader.
// On the input `t` it starts a thread that does the wanted work, and on `f` a process. `p` pauses the reader
// until the next byte. It echoes each.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %m\n", __LINE__), exit(1)))

enum { BLOCK = 4 << 20, PERIOD = 251 };

WORK(steady, 13)

static int ends[2];
static volatile int is_paused;

static void *compute(void *work)
{
    for (;;) ((Work *)work)(0.02), usleep(20000);
    return work;
}

static void *doze(void *unused)
{
    CHECK(nanosleep(&(struct timespec){.tv_sec = 100000}, NULL) == 0);
    return unused;
}

static void *await(void *unused)
{
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) == 1);
    return unused;
}

// The many short calls keep the ptrace sampler from watching the long one.
static void *produce(void *unused)
{
    static unsigned char block[BLOCK];
    for (int i = 0; i < BLOCK; i++) block[i] = i % PERIOD;
    for (;;) {
        for (int i = 0; i < 300; i++) getppid();
        CHECK(write(ends[1], block, BLOCK) == BLOCK);
    }
    return unused;
}

static void *consume(void *unused)
{
    unsigned char piece[1 << 16];
    for (long at = 0, count = 0;; count++) {
        const long length = read(ends[0], piece, sizeof piece);
        CHECK(length > 0 && piece[0] == at % PERIOD);
        at = (at + length) % BLOCK;
        if (count % 32 == 0) usleep(20000);
        while (is_paused) usleep(20000);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    int lifeline[2], status;
    char order = 0;
    // Yama would let only its ancestors attach.
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    CHECK(pipe(ends) == 0 && pipe(lifeline) == 0);
    void *(*const tasks[])(void *) = {compute, doze, await, produce, consume};
    for (int i = 0; i < 5; i++) pthread_create(&thread, NULL, tasks[i], steady);
    pid_t child = 0;
    for (long count; (count = read(0, &order, 1));) {
        CHECK(count == 1);
        is_paused = order == 'p';
        if (order == 't') pthread_create(&thread, NULL, compute, wanted);
        if (order == 'f' && (child = fork()) == 0) close(lifeline[1]), _exit(read(lifeline[0], &order, 1));
        CHECK(write(1, &order, 1) == 1);
    }
    close(lifeline[1]);
    CHECK(!child || (waitpid(child, &status, 0) == child && status == 0));
    return 0;
}
