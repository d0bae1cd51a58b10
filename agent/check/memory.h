/* The memory that pending operations own. Everything here needs the checker's lock. */
#pragma once

#include "agent/check/call.h"

/* A node of the tree of claims. */
struct claim {
    const struct region *region; /* NULL while it is not in the tree */
    const struct note *note;
    struct span bounds;
    intptr_t reach; /* the highest end beneath it */
    struct claim *children[2];
};

/* All zeros holds nothing. It must not move while it holds something. */
struct hold {
    struct claim reading;
    struct claim writing;
    uint64_t checksum;
};

void memory_free(struct memory *memory);

/* Whether the regions of a call are worth working out. */
bool memory_matters(const struct checked *call, bool reads_and_writes);

/* Reports what overlaps, within the memory or with pending operations. */
void memory_check(struct memory *memory, const struct note *note);

/* After that, once the operation has started. Both must outlast the hold. */
void memory_hold(struct hold *hold, const struct memory *memory, const struct note *note);

/* Ends it. If a call has completed the operation, what it read must not have changed. */
void memory_release(struct hold *hold, struct checked *completing);
