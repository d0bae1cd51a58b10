/* Makes blocks from the engine's series, so that all above the walker is the same for both stores.
 */
#pragma once

#include "collector/engine/endpoint.h"
#include "collector/store/walker.h"

/* As the `walk` of struct remote. */
int rebuild_walk(struct endpoint *endpoint, struct walker *walker, const struct stretch *stretch,
                 block_visit *visit, void *data);
