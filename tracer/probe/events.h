// SPDX-License-Identifier: GPL-2.0-or-later
//
// Part of probe.c: threads, signals, processes, mappings and the allocator.

static struct Thread {
    Bool started;
    // The outermost allocator call in progress, and the stack pointer that it will return with.
    ULong return_sp, allocator, arguments[3];
} *threads;

static ThreadId running = VG_INVALID_THREADID;
// The running thread's `return_sp`, at a fixed address for translated code to compare with.
static ULong watched_sp;
static ULong fork_token;
static Bool has_threads;

static void thread_runs(ThreadId slot, ULong blocks_so_far)
{
    (void)blocks_so_far;
    if (!threads[slot].started) {
        has_threads |= running != VG_INVALID_THREADID;
        threads[slot] = (struct Thread){.started = True};
        EMIT(THREAD_START, slot, VG_(thread_get_stack_max)(slot), VG_(thread_get_stack_size)(slot));
        if (running == VG_INVALID_THREADID) follow_stack_limit();
    } else if (slot != running) {
        EMIT(THREAD_SWITCH, slot);
    }
    running = slot;
    watched_sp = threads[slot].return_sp;
}

// Says where each thread stands, and waits for the answer. Returns whether the code must be translated anew.
static Bool ask_for_orders(ThreadId held)
{
    static ULong words[SLACK_WORDS - 1];
    UInt count = 0;
    words[count++] = held;
    for (ThreadId slot = 0; slot < VG_N_THREADS && count + 2 < SLACK_WORDS; slot++)
        if (threads[slot].started) words[count++] = slot, words[count++] = VG_(get_IP)(slot);
    emit_with_text(ASK_ORDERS, words, count, NULL);
    orders.has_alarm = False;
    synchronize();
    if (channel < 0) take_order(REPLY_MODE, OVER);
    const Bool must_switch = orders.must_switch;
    orders.is_due = orders.is_held = orders.must_switch = False;
    if (!must_switch) return False;
    mode = orders.next_mode;
    if (code_map) VG_(deleteRangeMap)(code_map);
    code_map = VG_(newRangeMap)(VG_(malloc), "watched code", VG_(free), UNKNOWN_CODE);
    return True;
}

// Only for times at which no translated code runs.
static void obey(ThreadId slot, ULong blocks_so_far)
{
    (void)blocks_so_far;
    const Bool has_rung = orders.has_alarm && (Int)(VG_(read_millisecond_timer)() - orders.alarm) >= 0;
    if ((orders.is_due || orders.is_held || has_rung) && ask_for_orders(orders.is_held ? slot : VG_INVALID_THREADID))
        VG_(discard_translations)(VKI_PAGE_SIZE, ~0ULL - VKI_PAGE_SIZE, "probe");
}

static void thread_exits(ThreadId slot)
{
    threads[slot].started = False;
    EMIT(THREAD_EXIT, slot);
}

static void signal_arrives(ThreadId slot, Int number, Bool on_own_stack)
{
    (void)number, (void)on_own_stack;
    thread_runs(slot, 0);
    EMIT(SIGNAL_ENTER, VG_(get_SP)(slot), VG_(thread_get_altstack_min)(slot), VG_(thread_get_altstack_size)(slot));
}

static void signal_returns(ThreadId slot, Int number)
{
    (void)number;
    EMIT(SIGNAL_RETURN, VG_(get_SP)(slot));
}

static void before_fork(ThreadId slot)
{
    thread_runs(slot, 0);
    fork_token = (ULong)VG_(getpid)() << 32 | (UInt)(fork_token + 1);
    EMIT(FORK, fork_token);
    synchronize();
}

static void in_forked_child(ThreadId slot)
{
    for (ThreadId other = 0; other < VG_N_THREADS; other++) threads[other].started = other == slot;
    disconnect();
    open_stream(fork_token);
}

// A failed exec is simply followed by more words.
static void before_syscall(ThreadId slot, UInt number, UWord *arguments, UInt count)
{
    (void)count;
    if (is_futex_wait(number, arguments)) awaited[slot] = arguments[0];
    if (has_threads && wakes_thread(number, arguments)) EMIT(HANDOVER, slot, number == __NR_futex);
    if (number == __NR_execve || number == __NR_execveat) EMIT(END_MARKER, True);
    if (number == __NR_exit_group && (UChar)arguments[0])
        VG_(umsg)("Process exiting with status %u\n", (UChar)arguments[0]);
}

// A child that is told to end while Valgrind starts its new program cannot say so itself.
static void log_dismissal(UInt number, const UWord *arguments, SysRes result)
{
    if (number != __NR_wait4 || sr_isError(result) || !sr_Res(result) || !arguments[1]) return;
    const Int status = *(const Int *)arguments[1];
    if (status == VKI_SIGTERM || status == VKI_SIGINT || status == VKI_SIGHUP) VG_(printf)("dismissed %lu\n", sr_Res(result));
}

static void after_syscall(ThreadId slot, UInt number, UWord *arguments, UInt count, SysRes result)
{
    (void)count;
    log_refusal(number, arguments, result);
    log_dismissal(number, arguments, result);
    note_stack_limit(slot, number, arguments, result);
    awaited[slot] = 0;
    if (number == __NR_clone && arguments[0] & VKI_CLONE_THREAD && !sr_isError(result)) EMIT(CLONED, slot);
    if (has_threads && has_slept(number, result)) EMIT(HANDOVER, slot, False);
    // The window's time may have come while the call waited.
    obey(slot, 0);
}

static void memory_mapped(Addr first, SizeT bytes, Bool readable, Bool writable, Bool executable, ULong handle)
{
    (void)readable, (void)writable, (void)handle;
    const NSegment *segment = VG_(am_find_nsegment)(first);
    const HChar *path = segment ? VG_(am_get_filename)(segment) : NULL;
    const NSegment *probe = VG_(am_find_nsegment)((Addr)memory_mapped);
    if (path && segment->dev == probe->dev && segment->ino == probe->ino) return;
    const UInt use = executable ? MAP_CODE : watched_sp ? MAP_HEAP : MAP_DATA;
    emit_with_text(MAP, WORDS(first, bytes, use, path ? segment->offset + first - segment->start : 0), path);
    // The answer names the file's allocator functions, which must be known before they are translated.
    if (executable && path) synchronize();
}

static void protection_changed(Addr first, SizeT bytes, Bool readable, Bool writable, Bool executable)
{
    if (executable) memory_mapped(first, bytes, readable, writable, executable, 0);
}

static void memory_moved(Addr from, Addr to, SizeT bytes)
{
    (void)from;
    memory_mapped(to, bytes, True, True, False, 0);
}

static void heap_grew(Addr first, SizeT bytes, ThreadId slot)
{
    (void)slot;
    EMIT(MAP, first, bytes, MAP_HEAP, 0);
}

static void memory_unmapped(Addr first, SizeT bytes)
{
    for (UInt i = watch_count; i-- > 0;)
        if (UNTAGGED(watches[i]) - first < bytes) watches[i] = watches[--watch_count];
    forget_code(first, bytes);
    EMIT(UNMAP, first, bytes);
}

// No instruction shows what a system call reads or writes. Less than a line is no row of an array.
static void kernel_wrote(CorePart part, ThreadId slot, Addr first, SizeT bytes)
{
    (void)slot;
    if (part == Vg_CoreSysCall && bytes >= 64) EMIT(TRANSFER, first, bytes);
}

static void kernel_reads(CorePart part, ThreadId slot, const HChar *argument, Addr first, SizeT bytes)
{
    (void)argument;
    kernel_wrote(part, slot, first, bytes);
}

static void allocator_entered(ULong allocator, ULong sp, ULong first, ULong second, ULong third)
{
    struct Thread *thread = &threads[running];
    const Bool called_by_allocator = sp + 8 < thread->return_sp;
    if (called_by_allocator) return;
    if (allocator == WATCH_FREE) {
        if (first) EMIT(FREE, first);
        return;
    }
    *thread = (struct Thread){True, sp + 8, allocator, {first, second, third}};
    watched_sp = thread->return_sp;
    // Keeps the return from cancelling the call.
    if (mode == IDLE) log_step(STEP_NOTHING, 0, 0);
}

static void allocator_returned(ULong block)
{
    struct Thread *thread = &threads[running];
    const ULong *argument = thread->arguments;
    ULong bytes = argument[0];
    watched_sp = thread->return_sp = 0;
    switch (thread->allocator) {
    case WATCH_CALLOC: bytes *= argument[1]; break;
    case WATCH_MEMALIGN: bytes = argument[1]; break;
    case WATCH_REALLOC:
        bytes = argument[1];
        if (argument[0] && block) EMIT(TRANSFER, argument[0], 0);
        if (argument[0] && (block || !bytes)) EMIT(FREE, argument[0]);
        break;
    case WATCH_POSIX_MEMALIGN:
        bytes = argument[2];
        const Bool stored = (UInt)block == 0 && VG_(am_is_valid_for_client)(argument[0], 8, VKI_PROT_READ);
        block = stored ? *(const ULong *)argument[0] : 0;
        break;
    }
    if (block) EMIT(ALLOCATE, block, bytes);
}

static void track_events(void)
{
    VG_(track_start_client_code)(thread_runs);
    VG_(track_stop_client_code)(obey);
    VG_(track_pre_thread_ll_exit)(thread_exits);
    VG_(track_pre_deliver_signal)(signal_arrives);
    VG_(track_post_deliver_signal)(signal_returns);
    VG_(atfork)(before_fork, NULL, in_forked_child);
    VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
    VG_(track_new_mem_startup)(memory_mapped);
    VG_(track_new_mem_mmap)(memory_mapped);
    VG_(track_change_mem_mprotect)(protection_changed);
    VG_(track_copy_mem_remap)(memory_moved);
    VG_(track_new_mem_brk)(heap_grew);
    VG_(track_die_mem_munmap)(memory_unmapped);
    VG_(track_pre_mem_read)(kernel_reads);
    VG_(track_post_mem_write)(kernel_wrote);
}
