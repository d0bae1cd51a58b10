/* Requests, from the call that makes one to the call that frees it. */
#pragma once

#include "agent/check/call.h"

/* The rules for waits, tests, starts, MPI_Cancel and MPI_Request_free, or NULL. */
const struct rules *request_rules(struct function *function);

/* After a call that gave a request. It takes over the call's memory and message. */
void request_made(struct checked *call, bool persistent);

/* For a call whose partners are not known: it gives a request, or else it may wait. */
void request_other_before(struct checked *call);

void requests_report_leaks(void);
