// Two threads count in one line, at once or in turns. Usage: turns HOW TURNS UPDATES
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Alignas(64) atomic_long counts[8];
static _Alignas(64) atomic_long turn;
static _Alignas(64) atomic_flag busy = ATOMIC_FLAG_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int pipes[2][2], futexes[2];
static long turns, updates;
static const char *how;

static int is(const char *name) { return !strcmp(how, name); }

static void begin(long me, int is_first)
{
    char token;
    if (is("mutex")) pthread_mutex_lock(&mutex);
    if (is("spin_lock"))
        while (atomic_flag_test_and_set(&busy)) sched_yield();
    if (is("pipe") && read(pipes[me][0], &token, 1) != 1) abort();
    if (is("flag"))
        while (turn % 2 != me) {}
    if (is("sleep"))
        while (turn % 2 != me) usleep(100);
    if (is("futex") && !is_first) syscall(SYS_futex, &futexes[me], FUTEX_WAIT_PRIVATE, 0, NULL);
    // A lock that is given back at once orders nothing.
    if (is("brief_lock")) pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex);
}

static void end(long me, int is_last)
{
    if (is("mutex")) pthread_mutex_unlock(&mutex);
    if (is("spin_lock")) atomic_flag_clear(&busy);
    if (is("pipe") && write(pipes[!me][1], "x", 1) != 1) abort();
    if (is("futex") && !is_last) {
        // Moving a waiter to where it already is shows that it waits.
        while (syscall(SYS_futex, &futexes[!me], FUTEX_CMP_REQUEUE_PRIVATE, 0, 1L, &futexes[!me], 0) < 1) {}
        syscall(SYS_futex, &futexes[!me], FUTEX_WAKE_PRIVATE, 1);
    }
    turn++;
}

static void *work(void *me)
{
    for (long done = 0; done < turns; done++) {
        begin((long)me, !me && done == 0);
        for (long i = updates; i > 0; i--) counts[(long)me]++;
        end((long)me, me && done == turns - 1);
    }
    return NULL;
}

static void *idle(void *nothing) { return pause(), nothing; }

int main(int argc, char **argv)
{
    if (argc != 4 || pipe(pipes[0]) || pipe(pipes[1]) || write(pipes[0][1], "x", 1) != 1) return 2;
    how = argv[1], turns = atol(argv[2]), updates = atol(argv[3]);
    pthread_t threads[3];
    // A thread that cannot be created is not waited for.
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, 1L << 60);
    if (!is("futex")) pthread_create(&threads[2], NULL, idle, NULL);
    else if (pthread_create(&threads[2], &impossible, idle, NULL) == 0) return 3;
    if (is("around")) {
        work(0);
        pthread_create(&threads[1], NULL, work, (void *)1);
        pthread_join(threads[1], NULL);
        work(0);
        return 0;
    }
    for (long me = 0; me < 2; me++) {
        pthread_create(&threads[me], NULL, work, (void *)me);
        if (is("joined")) pthread_join(threads[me], NULL);
    }
    for (long me = 0; me < 2 && !is("joined"); me++) pthread_join(threads[me], NULL);
}
