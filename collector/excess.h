/* Holds a node to series_limit: the columns that a chunk declares last lose their values. */
#pragma once

#include "collector/store/chunks.h"

/*
 * Appends a sound frame's records without the columns past those that its chunk keeps. `before`
 * and `after` are the chunk on either side of the frame. If the frame adds to the excess, a failing
 * source of the node says so.
 */
void excess_remove(const struct chunk *before, const struct chunk *after, struct reader records,
                   struct buf *out);
