/* Notices a longjmp() out of an MPI call, which no clean-up code of the wrapper would see. */
#include "agent/jumps.h"

#include "agent/live.h"

void (*jump_watcher)(const void *target);

void jump_end_call(struct thread *thread)
{
    KEEP_ERRNO;
    const struct forwarded call = thread->forwarded;
    struct log_totals *totals = thread->totals;
    uint64_t now = rank_ticks();

    PUBLISH(thread->forwarded.frame, NULL);
    now = MAX(now, totals->entered);
    if (call.premature)
        events_commit(call.events, call.premature);
    if (call.events && !call.announced)
        events_enter(call.events, totals->entered, call.region);
    if (call.events)
        events_leave(call.events, now);
    if (call.is_mpi_time) {
        totals->mpi_ticks += now - totals->entered;
        live_leave(&thread->live, now);
    }
    totals->returned = now;
    PUBLISH(thread->in_call, false);
}

/*
 * The C library hides where a jump goes. But one that stays inside a callback, as an interpreter's
 * does, has its buffer on the stack below the call.
 */
bool jump_leaves(const void *target, const void *frame)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), buffer = (uintptr_t)target;

    return buffer < here || buffer > (uintptr_t)frame || (uintptr_t)frame - buffer > JUMP_DEPTH_MAX;
}

static void note_jump(const void *target)
{
    struct thread *thread = thread_current;

    if (thread && thread->forwarded.frame && jump_leaves(target, thread->forwarded.frame))
        jump_end_call(thread);
    if (jump_watcher)
        jump_watcher(target);
}

/* By their symbols, since <setjmp.h> may give all of them one. */
#define JUMP(name, symbol)                                                                         \
    EXPORT void name(void *target, int value) __asm__(symbol);                                     \
    void name(void *target, int value)                                                             \
    {                                                                                              \
        note_jump(target);                                                                         \
        NEXT_NAMED(name, symbol)(target, value);                                                   \
    }

JUMP(jump, "longjmp")
JUMP(jump_without_mask, "_longjmp")
JUMP(jump_with_mask, "siglongjmp")
JUMP(jump_fortified, "__longjmp_chk")
