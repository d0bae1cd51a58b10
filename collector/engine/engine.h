/*
 * What the keys `engine` and `remote_write` add to a collector.
 *
 * With an engine, daemons write into a second store, the outbox, from which a relay passes their
 * samples on. The collector's own store then holds only tables, which it makes from the journal,
 * and its walkers read samples from the engine.
 */
#pragma once

#include "base/config.h"
#include "collector/status.h"
#include "collector/store/upkeep.h"

struct engine;

/*
 * Comes before anything else uses `store`, which lies in `folder`. It also starts the upkeep of
 * the stores. A store that was made for the other mode is refused.
 */
int engine_start(sd_event *loop, struct store *store, const char *folder,
                 const struct config *config, struct status *status, struct engine **engine,
                 struct error *err);

/* Fails for a store whose samples are in an engine. */
int engine_check_embedded(struct store *store, const char *folder, struct error *err);

/* The store that takes the daemons' frames. */
struct store *engine_intake(const struct engine *engine);

void engine_reload(struct engine *engine, const struct config *config);

/* As upkeep_stop(), and it cuts requests to the engine short. Each of these takes NULL. */
void engine_stop(struct engine *engine);
/* Comes once nothing reads or writes the stores. */
void engine_free(struct engine *engine);
