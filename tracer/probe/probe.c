// SPDX-License-Identifier: GPL-2.0-or-later
//
// The stridescope probe: a Valgrind tool that reports what a program does, and decides nothing.
// Translated code appends its addresses to a ring in shared memory; another process reads them.
// The stream's layout heads tracer/src/sources/probe/protocol.rs, and the numbers here must match it.

#include "pub_tool_basics.h"

#include "libvex_guest_amd64.h"
#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_options.h"
#include "pub_tool_rangemap.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"
#include "pub_tool_xarray.h"

#include "pub_tool_clientstate.h"

// In every core library, though not in the headers for tools.
extern Int VG_(safe_fd)(Int fd);
extern void VG_(discard_translations)(Addr start, ULong bytes, const HChar *who);
extern SysRes VG_(am_shared_mmap_file_float_valgrind)(SizeT length, UInt protection, Int fd, Off64T offset);

// Linked in place of the core's reader of debug information. The reading process does that work, so
// start-up is short, and DWARF that this Valgrind cannot parse does no harm.
ULong __wrap_vgPlain_di_notify_mmap(void) { return 0; }

// Linked in place of the translator's checks of its own work, which take a sixth of its time.
void __wrap_sanityCheckIRSB(void) {}

enum { HELLO = 1, BLOCK, THREAD_START, THREAD_SWITCH, THREAD_EXIT, MAP, UNMAP, ALLOCATE, FREE, FORK, END_MARKER,
       SIGNAL_ENTER, SIGNAL_RETURN, BULK, HANDOVER, CLONED, TRANSFER, STEPS, ASK_ORDERS, ASK_WATCHES };
enum { ITEM_INSTRUCTION = 1, ITEM_ACCESS, ITEM_EXIT };
enum { LOAD, STORE, MODIFY };
enum { BY_JUMP, BY_CALL, BY_RETURN };
enum { MAP_DATA, MAP_CODE, MAP_HEAP, MAP_STACK };
enum { REPLY_DONE, REPLY_DETACH, WATCH_MALLOC, WATCH_CALLOC, WATCH_REALLOC, WATCH_MEMALIGN, WATCH_POSIX_MEMALIGN,
       WATCH_FREE, REPLY_ASK, REPLY_MODE, REPLY_CREDIT, REPLY_ALARM, REPLY_FROM, REPLY_PLAIN_UNTIL, REPLY_WATCHED_UNTIL };
enum { TRACING, IDLE, OVER };

#define TAG_SHIFT 56
#define UNTAGGED(word) ((word) & ((1ULL << TAG_SHIFT) - 1))
#define NO_ACCESS (~0ULL)

// ---- The ring ----

#define CHUNKS 8
#define CHUNK_WORDS 65536
// No record or event is longer, so one check for room at its start is enough.
#define SLACK_WORDS 4096

static struct Ring {
    ULong *cursor; // Shared, so that the reader recovers the unsent words after kill -9.
    ULong *first_word;
    ULong padding[510];
    ULong chunks[CHUNKS][CHUNK_WORDS];
} *ring;

static ULong *limit;
static UInt chunk, unanswered;
static Int channel = -1;
static const HChar *socket_name = "";

#define MAX_WATCHES 512
static ULong watches[MAX_WATCHES];
static UInt watch_count;

static Word kernel(Word number, Word a, Word b, Word c, Word d, Word e)
{
    Word result;
    do {
        register Word r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
        __asm__ volatile("syscall"
                         : "=a"(result)
                         : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                         : "rcx", "r11", "memory");
    } while (result == -VKI_EINTR);
    return result;
}

static void disconnect(void)
{
    if (channel >= 0) VG_(close)(channel);
    channel = -1;
    unanswered = 0;
}

static Bool take_order(ULong tag, ULong content);
static void send_steps(void);

static void await_answers(UInt leave_unanswered)
{
    enum { WAIT_ALL = 0x100 };
    while (unanswered > leave_unanswered) {
        ULong reply = 0;
        // The reader was killed: nobody wants the rest of this slow run.
        if (kernel(__NR_recvfrom, channel, (Word)&reply, sizeof reply, WAIT_ALL, 0) != sizeof reply)
            kernel(__NR_kill, VG_(getpid)(), VKI_SIGKILL, 0, 0, 0);
        if (reply >> TAG_SHIFT == REPLY_DONE) unanswered--;
        else if (reply >> TAG_SHIFT == REPLY_DETACH) disconnect();
        else if (take_order(reply >> TAG_SHIFT, UNTAGGED(reply))) continue;
        else if (watch_count < MAX_WATCHES) watches[watch_count++] = reply;
    }
}

static void begin_chunk(UInt next)
{
    chunk = next % CHUNKS;
    ring->cursor = ring->chunks[chunk];
    limit = ring->cursor + CHUNK_WORDS - SLACK_WORDS;
}

static void send_chunk(void)
{
    const ULong words = ring->cursor - ring->chunks[chunk];
    begin_chunk(chunk + 1);
    if (channel < 0) return;
    const Bool sent = kernel(__NR_sendto, channel, (Word)&words, sizeof words, VKI_MSG_NOSIGNAL, 0) == sizeof words;
    unanswered++;
    await_answers(sent ? CHUNKS - 1 : 0);
}

// Returns once the reader has seen everything so far.
static void synchronize(void)
{
    send_chunk();
    await_answers(0);
}

static void emit_with_text(UInt kind, const ULong *words, UInt count, const HChar *text)
{
    const SizeT text_bytes = text ? VG_(strlen)(text) % VKI_PATH_MAX : 0;
    const UInt length = count + (text_bytes + 7) / 8;
    // An event belongs to the calls in progress, except for these.
    if (kind != STEPS && kind != FREE) send_steps();
    if (ring->cursor > limit) send_chunk();
    ULong *event = ring->cursor;
    event[length] = 0;
    event[0] = 1ULL << 63 | (ULong)kind << 32 | length;
    for (UInt i = 0; i < count; i++) event[1 + i] = words[i];
    VG_(memcpy)(event + 1 + count, text, text_bytes);
    __asm__ volatile("" ::: "memory");
    ring->cursor = event + 1 + length;
}

#define WORDS(...) (const ULong[]){__VA_ARGS__}, sizeof((const ULong[]){__VA_ARGS__}) / sizeof(ULong)
#define EMIT(kind, ...) emit_with_text(kind, WORDS(__VA_ARGS__), NULL)

// Hands the ring's descriptor to the reader. Where none listens any more, the program runs unrecorded.
static void connect_to_reader(Int ring_fd)
{
    struct vki_sockaddr_un address = {.sun_family = VKI_AF_UNIX};
    VG_(strncpy)(address.sun_path + 1, socket_name, sizeof address.sun_path - 2);
    const Word address_bytes = sizeof address.sun_family + 1 + VG_(strlen)(address.sun_path + 1);
    struct { struct vki_cmsghdr header; Int fd; } rights = {
        {sizeof rights.header + sizeof rights.fd, VKI_SOL_SOCKET, VKI_SCM_RIGHTS}, ring_fd};
    struct vki_iovec one_byte = {"", 1};
    struct vki_msghdr message = {
        .msg_iov = &one_byte, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};

    const Word fd = kernel(__NR_socket, VKI_AF_UNIX, VKI_SOCK_STREAM, 0, 0, 0);
    tl_assert(fd >= 0);
    channel = VG_(safe_fd)(fd);
    if (kernel(__NR_connect, channel, (Word)&address, address_bytes, 0, 0) < 0 ||
        kernel(__NR_sendmsg, channel, (Word)&message, VKI_MSG_NOSIGNAL, 0, 0) < 0)
        disconnect();
}

static void open_stream(ULong fork_token)
{
    const UInt protection = VKI_PROT_READ | VKI_PROT_WRITE;
    const Word fd = kernel(__NR_memfd_create, (Word)"stridescope", 0, 0, 0, 0);
    tl_assert(fd >= 0 && kernel(__NR_ftruncate, fd, sizeof *ring, 0, 0, 0) == 0);
    if (ring) {
        // After fork, inherited translations hold the old ring's address, so the new ring takes its place.
        const Word flags = VKI_MAP_SHARED | VKI_MAP_FIXED;
        tl_assert(kernel(__NR_mmap, (Word)ring, sizeof *ring, protection, flags, fd) == (Word)ring);
    } else {
        const SysRes mapped = VG_(am_shared_mmap_file_float_valgrind)(sizeof *ring, protection, fd, 0);
        tl_assert(!sr_isError(mapped));
        ring = (struct Ring *)sr_Res(mapped);
    }
    ring->first_word = ring->chunks[0];
    begin_chunk(0);
    connect_to_reader(fd);
    VG_(close)(fd);
    emit_with_text(HELLO, WORDS(VG_(getpid)(), fork_token), VG_(args_the_exename));
}

#include "orders.h"

#include "handover.h"
#include "refusals.h"
#include "stack.h"

#include "events.h"

#include "block.h"
#include "bulk.h"
#include "fused.h"
#include "polish.h"

#include "idle.h"

#include "instrument.h"

// ---- Start and end ----

static Bool read_option(const HChar *option)
{
    if (VG_STREQ(option, "--steered")) return is_steered = True;
    return VG_STR_CLO(option, "--socket", socket_name);
}

static void print_nothing(void) {}

static void start(void)
{
    // Each block must be a straight line of code, for the reader to follow calls and loops.
    VG_(clo_vex_control).guest_chase = False;
    // Past the banner, so that the log tells of every fatal signal.
    VG_(clo_verbosity) = 1;
    threads = VG_(calloc)("threads", VG_N_THREADS, sizeof *threads);
    awaited = VG_(calloc)("awaited", VG_N_THREADS, sizeof *awaited);
    open_stream(0);
    if (is_steered) ask_for_orders(VG_INVALID_THREADID);
}

static void finish(Int exit_code)
{
    (void)exit_code;
    EMIT(END_MARKER, False);
}

static void describe_tool(void)
{
    VG_(details_name)("stridescope");
    VG_(details_version)(NULL);
    VG_(details_description)("a memory-access probe");
    VG_(details_copyright_author)("The stridescope contributors");
    VG_(details_bug_reports_to)("the stridescope maintainers");
    VG_(details_avg_translation_sizeB)(300);
    // As Cachegrind does: compiled code need not keep registers exact at every access.
    VG_(clo_px_file_backed) = VexRegUpdSpAtMemAccess;
    VG_(basic_tool_funcs)(start, instrument, finish);
    VG_(needs_command_line_options)(read_option, print_nothing, print_nothing);
    track_events();
}

VG_DETERMINE_INTERFACE_VERSION(describe_tool)
