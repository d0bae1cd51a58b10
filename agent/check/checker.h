/* What every checked call passes through: the lock, and the choice of rules. */
#pragma once

#include "agent/check/call.h"

/* Comes before the library's function. The arguments, which a 0 precedes, may be changed. */
void checker_before(struct checked *call, struct function *function, intptr_t *arguments,
                    const void *caller);

/* Comes after it, and gives the result for the program. */
int checker_after(struct checked *call, int result);

/* For a call that an exception has left, which an error handler may throw. */
void checker_unwind(struct checked *call);

/* The rank communicates in a way that is not understood. */
void checker_go_blind(void);

/*
 * Takes the lock, and until checker_leave() lets the thread's MPI calls pass unseen. Gives false
 * if the thread is in the checker already.
 */
bool checker_enter(void);
void checker_leave(const bool *entered);

/* The innermost call that the thread is in, or NULL. */
struct checked *checker_current(void);

/* Lets all later calls of this thread pass unseen, since MPI is about to end the job. */
void checker_stand_aside(void);
