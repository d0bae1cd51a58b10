/*
 * Fetches the series of the nodes that a walker expects, several in one request, since a request
 * costs the engine more than a few minutes of one node do. The walker's connection must be in a
 * transaction, so that it learns of no rows that are newer than what was fetched.
 */
#pragma once

#include "collector/engine/haul.h"
#include "collector/store/walker.h"

/*
 * Gives 1 and a haul with the node's `needed` stamps, which lasts until the next call; 0 if the
 * node is to be fetched alone; or a failure. What is fetched for it and the next is `likely`.
 */
int ahead_find(struct walker *walker, struct endpoint *endpoint, int64_t node,
               struct stamp_range needed, struct stamp_range likely, const struct haul **haul,
               struct error *err);
