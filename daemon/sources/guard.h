/*
 * Runs work that may have to wait for another process, as reading its stat does while it is in the
 * middle of an exec. The work runs on the guard's thread while the caller waits, so the two share
 * all data. If it sleeps too long in a marked call, the caller goes on and that thread is left
 * behind. All guards share their idle threads, so one thread must make all calls to them.
 */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <sys/types.h>

struct guard;
struct shift; /* one thread of it */

/* NULL when out of memory. */
struct guard *guard_new(void);
/* It waits for no thread that is stuck. NULL is fine. */
void guard_free(struct guard *guard);

/*
 * Gives the result of `work`, or -ETIMEDOUT if it was left in a marked call, or -EBUSY if too many
 * threads are still in theirs.
 */
int guard_run(struct guard *guard, int (*work)(struct shift *shift, void *data), void *data);

/* Whether a thread that was left behind waited for that task as this run began; with -1, any. */
bool guard_is_stuck(const struct guard *guard, pid_t target);

/*
 * These two mark a call, which must use nothing that the caller of guard_run() does. If the second
 * gives false, the work must free what it holds, touch nothing else, and quit.
 */
void shift_enter(struct shift *shift, pid_t target);
bool shift_leave(struct shift *shift);
_Noreturn void shift_quit(struct shift *shift);
