/* Collectives, with the calls that make communicators, windows and files; and reductions. */
#pragma once

#include "agent/check/call.h"

/* The rules for such a function, or NULL. */
const struct rules *collective_rules(struct function *function);

/* As log-checks.h numbers them. */
int64_t reduction_id(MPI_Op op);
