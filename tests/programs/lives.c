// Makes N stores, and then lives or dies in the way that its first argument names.
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 1000 };
volatile long cells[N];

__attribute__((noinline)) void work(void)
{
    for (int i = 0; i < N; i++) cells[i] = i; // WORK
}

static void *work_on_stack(void *unused)
{
    volatile long local[N];
    for (int i = 0; i < N; i++) local[i] = cells[i]; // THREAD
    (void)local;
    return unused;
}

static pthread_barrier_t all_running;

static void *sleep_forever(void *unused)
{
    pthread_barrier_wait(&all_running);
    pause();
    return unused;
}

// The third thread starts when the others have ended, so Valgrind gives it a used slot.
static void three_threads(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, work_on_stack, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    pthread_create(&threads[2], NULL, work_on_stack, NULL);
    pthread_join(threads[2], NULL);
}

// A thread is counted once it has run, and one that is only created may never get a turn.
static void crowd(int threads)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_barrier_init(&all_running, NULL, threads + 1);
    for (int i = 0; i < threads; i++) pthread_create(&thread, &small, sleep_forever, NULL);
    pthread_barrier_wait(&all_running);
}

__attribute__((noinline)) static void deep_stack(void)
{
    volatile char frame[40 << 20];
    for (long i = sizeof frame - 1; i > 0; i -= 1 << 16) frame[i] = 1;
}

static sigjmp_buf escape;

static void work_and_escape(int number)
{
    work();
    siglongjmp(escape, number);
}

__attribute__((noinline)) void interrupted(void)
{
    signal(SIGUSR1, work_and_escape);
    raise(SIGUSR1);
}

// The child carries on when standard input closes.
static void leave_child(void)
{
    if (fork() != 0) return;
    getchar();
    for (int i = 0; i < 20; i++) work();
    puts("survived");
}

// As a daemon does, and then in a child that does the same.
static void wander(void)
{
    for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
    syscall(SYS_close_range, 0, ~0U, 0);
    if (chdir("/") != 0) exit(1);
    if (fork() == 0) syscall(SYS_close_range, 0, ~0U, 0);
    else wait(NULL), work();
}

// The signal comes just after the child's `exec`, which closes the pipe.
static void dismiss(const char *program, int number)
{
    int ends[2], status;
    if (pipe(ends) != 0 || fcntl(ends[1], F_SETFD, FD_CLOEXEC) != 0) exit(1);
    const pid_t child = fork();
    if (child == 0) execlp(program, program, "60", NULL), _exit(1);
    close(ends[1]);
    if (read(ends[0], &status, 1) != 0) exit(1);
    kill(child, number);
    waitpid(child, &status, 0);
}

static void endless(void)
{
    puts("started");
    fflush(stdout);
    for (;;) work();
}

int main(int argc, char **argv)
{
#define IS(mode) (argc > 1 && !strcmp(argv[1], mode))
    work();
    if (IS("threads")) three_threads();
    if (IS("crowd")) crowd(atoi(argv[2]));
    if (IS("deep-stack")) deep_stack();
    if (IS("escape") && !sigsetjmp(escape, 1)) interrupted();
    if (IS("fork") && fork() != 0) wait(NULL), work();
    if (IS("exec")) {
        for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
        execl("/no/such/program", "", NULL);
        execl(argv[0], argv[0], NULL);
    }
    if (IS("wander")) wander();
    if (IS("leave-child")) leave_child();
    if (IS("dismiss")) dismiss("sleep", atoi(argv[2]));
    if (IS("endless")) endless();
    if (IS("exit")) exit(atoi(argv[2]));
    if (IS("raise")) raise(atoi(argv[2]));
    if (IS("crash")) *(volatile int *)cells[0] = 1;
    if (IS("avx512")) __asm__ volatile("vpxorq %zmm0, %zmm0, %zmm0");
    work();
    return 0;
}
