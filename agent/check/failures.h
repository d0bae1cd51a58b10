/*
 * Calls that fail. A handler of the checker's stands in wherever MPI_ERRORS_ARE_FATAL would be: it
 * records the error, and then lets MPI end the job. The program is not told of it.
 */
#pragma once

#include "agent/check/call.h"

void failures_begin(void);

/* The rules for the calls that set and get handlers, or NULL. */
const struct rules *failure_rules(struct function *function);

/* After any call that succeeded: a new window starts with the fatal handler. */
void failures_guard_new(const struct checked *call);

/* Reports the error, and withdraws the call's operations if MPI refused them. */
void failure_report(struct checked *call, int code, bool fatal);
