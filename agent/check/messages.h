/* Point-to-point calls. */
#pragma once

#include "agent/check/call.h"

/* The rules for such a function, or NULL. */
const struct rules *message_rules(struct function *function);

/* Adds the message's step to the record that is begun. Gives its number, or 0 if it has none. */
int64_t message_put(struct checked *call, const struct message *message);

/* Reports a buffered send that the attached buffer could never hold. */
void message_check_room(const struct message *message, const struct note *note);

bool message_is_wildcard(const struct message *message);

/* Records whose message a wildcard took. */
void message_matched(int64_t operation, const MPI_Status *status);
