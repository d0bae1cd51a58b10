/* The calls that complete requests. */
#pragma once

#include "agent/check/call.h"

/* The rules for waits, tests and MPI_Request_get_status, or NULL. */
const struct rules *completion_rules(struct function *function);
