/* The bytes of memory that a buffer, or one element of a datatype, takes. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct span {
    intptr_t start;
    intptr_t end;
};

/* All zeros is an empty one. */
struct region {
    ARRAY(struct span) spans;
    bool unknown; /* it has too many pieces, or some could not be made out; it then has none */
};

void region_free(struct region *region);
void region_give_up(struct region *region);
void region_add_span(struct region *region, intptr_t start, intptr_t end);

/* Adds `count` copies of `part`, the first moved by `offset` and each next by `stride` more. */
void region_repeat(struct region *region, const struct region *part, intptr_t offset, int64_t count,
                   intptr_t stride);

/* Sorts and joins the spans, as the functions below need. Gives whether some byte was in two. */
bool region_settle(struct region *region);

/* The first address that both hold, or 0. */
intptr_t region_common(const struct region *a, const struct region *b);

/* A hash of the contents, or 0 if they are not the CPU's to read, as on a GPU or once unmapped. */
uint64_t region_checksum(const struct region *region);
