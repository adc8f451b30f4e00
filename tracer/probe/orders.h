// SPDX-License-Identifier: GPL-2.0-or-later
//
// Part of probe.c: the reader's orders, where only a window of the run is wanted.
//
// While it is idle the probe writes no records. It logs the calls and returns that do not cancel each other, and the
// visits to code that the reader watches. Once the window is over, it does not even that.

static Bool is_steered;
static UInt mode = TRACING;

enum { UNKNOWN_CODE, PLAIN_CODE, WATCHED_CODE };
static RangeMap *code_map;

static struct {
    // Visits that may pass before the probe must ask again.
    ULong credit;
    // When it must ask in any case, by the millisecond timer.
    Bool has_alarm;
    UInt alarm;
    Bool is_due, is_held, must_switch;
    UInt next_mode;
    Addr map_cursor;
} orders;

static Bool take_order(ULong tag, ULong content)
{
    switch (tag) {
    case REPLY_ASK: orders.is_due = True; break;
    case REPLY_MODE: orders.next_mode = content, orders.must_switch = True; break;
    case REPLY_CREDIT: orders.credit = content; break;
    case REPLY_ALARM: orders.alarm = VG_(read_millisecond_timer)() + content, orders.has_alarm = True; break;
    case REPLY_FROM: orders.map_cursor = content; break;
    case REPLY_PLAIN_UNTIL:
    case REPLY_WATCHED_UNTIL:
        if (content > orders.map_cursor)
            VG_(bindRangeMap)(code_map, orders.map_cursor, content - 1, tag == REPLY_PLAIN_UNTIL ? PLAIN_CODE : WATCHED_CODE);
        orders.map_cursor = content;
        break;
    default: return False;
    }
    return True;
}

static void forget_code(Addr first, SizeT bytes)
{
    if (code_map && bytes) VG_(bindRangeMap)(code_map, first, first + bytes - 1, UNKNOWN_CODE);
}

// The reader answers for the whole function.
static Bool is_watched(Addr instruction)
{
    UWord first, last, kind;
    VG_(lookupRangeMap)(&first, &last, &kind, code_map, instruction);
    if (kind != UNKNOWN_CODE) return kind == WATCHED_CODE;
    EMIT(ASK_WATCHES, instruction);
    synchronize();
    VG_(lookupRangeMap)(&first, &last, &kind, code_map, instruction);
    return kind == WATCHED_CODE;
}

// ---- The log of steps ----

enum { STEP_CALL, STEP_RETURN, STEP_VISIT, STEP_NOTHING };
#define MAX_STEPS 1024

// The first entry is no step, so that there always is a latest one.
static struct Step {
    ULong tagged_sp, address;
} steps[1 + MAX_STEPS] = {{(ULong)STEP_NOTHING << TAG_SHIFT, 0}}, *latest_step = steps;

static void send_steps(void)
{
    if (latest_step == steps) return;
    const UInt words = 2 * (latest_step - steps);
    latest_step = steps;
    emit_with_text(STEPS, &steps[1].tagged_sp, words, NULL);
}

static void log_step(ULong kind, ULong sp, ULong address)
{
    *++latest_step = (struct Step){kind << TAG_SHIFT | UNTAGGED(sp), address};
    if (latest_step == steps + MAX_STEPS) send_steps();
}
