/* Calls of MPI that never return: an error handler or a signal handler has left them. */
#pragma once

#include "agent/thread.h"

/* Ends the thread's forwarded call as one that failed. A signal handler may call it. */
void jump_end_call(struct thread *thread) SHARED(jump_end_call);

/* Whether a longjmp() from here to `target` leaves the call whose stack frame holds `frame`. */
bool jump_leaves(const void *target, const void *frame) SHARED(jump_leaves);

/* If it is set, it is told of each longjmp(), after the tracer. */
extern void (*jump_watcher)(const void *target) SHARED(jump_watcher);
