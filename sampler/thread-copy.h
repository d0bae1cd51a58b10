/*
 * Unwinds one thread of another process, with the rights that a debugger needs.
 *
 * A thread that sleeps is read without being stopped. One that runs is stopped while its registers
 * and stack are copied, by a thread that then ends, so that the kernel lets it go whatever happens.
 */
#pragma once

#include "base/error.h"
#include "sampler/unwind.h"

struct thread_stack {
    struct site sites[THREAD_FRAMES_MAX]; /* from the innermost */
    size_t count;
    bool whole;
};

/* `state` is the kernel's letter for the thread. Gives -ESRCH if it has ended. */
int thread_unwind(struct space *space, pid_t tid, char state, struct thread_stack *stack,
                  struct error *err);
