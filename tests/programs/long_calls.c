// Makes one long system call, and fails if it returns what it would not return untraced.
// Usage: long_calls CALL [busy] [signals] [threads]
//   busy      many short calls come first, so that the sampler has stopped watching them
//   signals   an ignored signal keeps arriving
//   threads   another thread computes meanwhile
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %m\n", __LINE__), exit(1)))
#define IS(name) (!strcmp(call, name))

enum { BYTES = 100000000, PERIOD = 251, PIECE = PERIOD * 256, WAIT_MS = 200 };
static const char *call;
static char *data, pattern[PIECE + PERIOD];
static int is_busy;

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}

static void get_ready(void)
{
    for (int i = 0; is_busy && i < 2000; i++) getppid();
}

static long piece_at(long done, long bytes) { return bytes - done < PIECE ? bytes - done : PIECE; }

static void fill(long bytes)
{
    for (long done = 0; done < bytes; done += PIECE) memcpy(data + done, pattern, piece_at(done, bytes));
}

// A child that fails unless it reads exactly the pattern.
static pid_t start_reader(int ends[2], long bytes)
{
    const pid_t child = fork();
    if (child) return close(ends[0]), child;
    close(ends[1]);
    static char piece[PIECE];
    long done = 0;
    for (long count; (count = read(ends[0], piece, PIECE)) > 0; done += count)
        CHECK(!memcmp(piece, pattern + done % PERIOD, count));
    CHECK(done == bytes);
    _exit(0);
}

static pid_t start_writer(int end, long bytes, long piece, int gap_microseconds)
{
    const pid_t child = fork();
    for (long done = 0; !child && done < bytes; done += piece) {
        const long count = bytes - done < piece ? bytes - done : piece;
        CHECK(write(end, pattern + done % PERIOD, count) == count);
        if (gap_microseconds) usleep(gap_microseconds);
    }
    if (!child) _exit(0);
    return child;
}

static void await(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void open_terminal(int ends[2], int least, int tenths)
{
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(unlockpt(ends[0]) == 0 && (ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY)) >= 0);
    struct termios settings;
    tcgetattr(ends[1], &settings);
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = least, settings.c_cc[VTIME] = tenths;
    tcsetattr(ends[1], TCSANOW, &settings);
}

static void send_all(void)
{
    const long bytes = IS("write-terminal") ? BYTES / 50 : BYTES;
    int ends[2];
    if (IS("write-terminal")) open_terminal(ends, 1, 0);
    else CHECK((strstr(call, "-socket") ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
    const pid_t reader = start_reader(ends, bytes);
    fill(bytes);
    struct iovec parts[] = {{data, 7}, {data + 7, bytes / 2}, {data, 0}, {data + 7 + bytes / 2, bytes / 2 - 7}};
    const int file = memfd_create("data", 0);
    if (!strncmp(call, "sendfile", 8)) CHECK(write(file, data, bytes) == bytes);
    off_t offset = 0;
    get_ready();
    if (IS("writev")) CHECK(writev(ends[1], parts, 4) == bytes);
    else if (IS("sendmsg-socket")) CHECK(sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0) == bytes);
    else if (IS("sendfile-socket")) CHECK(sendfile(ends[1], file, &offset, bytes) == bytes);
    // By itself, this one returns whenever the pipe is full.
    else if (IS("sendfile")) while (offset < bytes) CHECK(sendfile(ends[1], file, &offset, bytes - offset) > 0);
    else CHECK(write(ends[1], data, bytes) == bytes);
    close(ends[1]);
    await(reader);
}

static void receive_all(void)
{
    const long bytes = IS("read-terminal") ? 40 : BYTES;
    int ends[2];
    if (IS("read-terminal")) open_terminal(ends, bytes, 0);
    else CHECK((IS("read") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
    const pid_t writer = IS("read-terminal") ? start_writer(ends[0], bytes, 1, 3000) : start_writer(ends[1], bytes, PIECE, 0);
    struct iovec parts[] = {{data, bytes / 2}, {data + bytes / 2, bytes / 2}};
    get_ready();
    if (IS("recv")) CHECK(recv(ends[0], data, bytes, MSG_WAITALL) == bytes);
    if (IS("recvmsg")) CHECK(recvmsg(ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL) == bytes);
    if (IS("read-terminal")) CHECK(read(ends[1], data, 1000) == bytes);
    for (long done = 0, count; IS("read") && done < bytes; done += count)
        CHECK((count = read(ends[0], data + done, bytes - done)) > 0);
    for (long done = 0; done < bytes; done += PIECE) CHECK(!memcmp(data + done, pattern, piece_at(done, bytes)));
    await(writer);
}

static void receive_messages(void)
{
    enum { COUNT = 40 };
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    struct iovec parts[COUNT];
    struct mmsghdr messages[COUNT];
    for (int i = 0; i < COUNT; i++) {
        parts[i] = (struct iovec){data + i, 1};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    const pid_t writer = start_writer(ends[1], COUNT, 1, 3000);
    get_ready();
    CHECK(recvmmsg(ends[0], messages, COUNT, 0, NULL) == COUNT && !memcmp(data, pattern, COUNT));
    await(writer);
}

static void generate(void)
{
    const long bytes = IS("/dev/zero") ? BYTES : BYTES / 5;
    const int device = open(call, O_RDONLY);
    get_ready();
    CHECK((IS("getrandom") ? getrandom(data, bytes, 0) : read(device, data, bytes)) == bytes);
}

// A wait that starts again at each signal never ends.
static void time_out(void)
{
    const struct timespec limit = {0, WAIT_MS * 1000000};
    int ends[2];
    if (IS("wait-terminal")) open_terminal(ends, 0, WAIT_MS / 100);
    else CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, WAIT_MS * 1000}, sizeof(struct timeval));
    const int events = epoll_create1(0), semaphore = IS("wait-semaphore") ? semget(IPC_PRIVATE, 1, 0600) : -1;
    sigset_t none;
    sigemptyset(&none);
    get_ready();
    const double start = milliseconds();
    if (IS("wait-epoll")) CHECK(epoll_wait(events, (struct epoll_event *)data, 1, WAIT_MS) == 0);
    if (IS("wait-signal")) CHECK(sigtimedwait(&none, NULL, &limit) == -1 && errno == EAGAIN);
    if (IS("wait-semaphore")) CHECK(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &limit) == -1 && errno == EAGAIN);
    if (IS("wait-socket")) CHECK(read(ends[1], data, 1) == -1 && errno == EAGAIN);
    if (IS("wait-terminal")) CHECK(read(ends[1], data, 1) == 0);
    const double waited = milliseconds() - start;
    semctl(semaphore, 0, IPC_RMID);
    printf("%.0f ms\n", waited);
    CHECK(waited > 0.95 * WAIT_MS);
}

static void keep_signalling(pid_t target)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == target) kill(target, SIGWINCH), usleep(IS("wait-often") ? 300 : 7000);
    _exit(0);
}

// A signal that arrives just as a call begins may be gone, taken by another thread, before the call is seen.
// The first one comes late, when a thread with so many other calls would be watched no more.
static void time_out_often(void)
{
    const int events = epoll_create1(0);
    for (int i = 0; i < 1000; i++) {
        if (i == 300 && fork() == 0) keep_signalling(getppid());
        CHECK(epoll_wait(events, (struct epoll_event *)data, 1, 1) == 0);
        for (const double start = milliseconds(); milliseconds() < start + 0.02 * (i % 10);) continue;
    }
}

static void do_nothing(int number) { (void)number; }

// A signal with a handler still ends a call.
static void be_alarmed(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    ualarm(100000, 100000);
    get_ready();
    CHECK(write(ends[1], data, BYTES) == fcntl(ends[1], F_GETPIPE_SZ));
    CHECK(epoll_wait(epoll_create1(0), (struct epoll_event *)data, 1, -1) == -1 && errno == EINTR);
    ualarm(0, 0);
}

static volatile sig_atomic_t strays;

static void note_stray(int number, siginfo_t *sent, void *context)
{
    (void)number, (void)context;
    strays += gettid() != getpid() || sent->si_code != SI_KERNEL;
}

// The main thread gets its process's signals, though the others keep stopping.
static void take_alarms(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = note_stray, .sa_flags = SA_SIGINFO}, NULL);
    for (int i = 0; i < 1500; i++) ualarm(500, 0), usleep(20000);
    CHECK(strays == 0);
}

static void *compute(void *unused)
{
    for (volatile int is_running = 1; is_running;) continue;
    return unused;
}

int main(int argc, char **argv)
{
    call = argv[1], data = malloc(BYTES);
    for (unsigned i = 0; i < sizeof pattern; i++) pattern[i] = i % PERIOD;
    const pid_t self = getpid();
    for (int i = 2; i < argc; i++) {
        pthread_t thread;
        is_busy |= !strcmp(argv[i], "busy");
        if (!strcmp(argv[i], "signals") && fork() == 0) keep_signalling(self);
        if (!strcmp(argv[i], "threads")) pthread_create(&thread, NULL, compute, NULL);
    }
    if (!strncmp(call, "write", 5) || !strncmp(call, "send", 4)) send_all();
    else if (IS("recvmmsg")) receive_messages();
    else if (!strncmp(call, "re", 2)) receive_all();
    else if (IS("wait-often")) time_out_often();
    else if (!strncmp(call, "wait", 4)) time_out();
    else if (IS("alarm")) be_alarmed();
    else if (IS("alarms")) take_alarms();
    else generate();
    return 0;
}
