/* What the engine has of one node between two stamps, series by series. */
#pragma once

#include "base/map.h"
#include "collector/engine/export.h"
#include "collector/engine/layout.h"
#include "collector/store/seal.h"

/* Its samples are in order of their stamps, and one may be there twice. */
typedef ARRAY(struct stamped) stamped_list;

struct hauled_column {
    struct column_head head; /* without a base */
    uint64_t again;
    stamped_list parts[2]; /* the low and the high */
};

struct hauled_task {
    struct buf record;
    stamped_list seen;
};

/* Both ends are included. */
struct stamp_range {
    int64_t first;
    int64_t last;
};

/* All zeros but the node's name is empty. */
struct haul {
    char node[NODE_NAME_SIZE];
    struct hauled_column ticks[FIELD_COUNT];
    ARRAY(struct hauled_column *) columns; /* with each that is `again` after the one before it */
    ARRAY(struct hauled_task) tasks;

    struct map by_key;
};

void haul_free(struct haul *haul);

/* Adds the ticks, and the columns that are not `ignored`, to each of `count` hauls. */
int haul_columns(struct haul *hauls, size_t count, struct endpoint *endpoint,
                 struct ignored ignored, struct stamp_range range, struct error *err);
int haul_tasks(struct haul *haul, struct endpoint *endpoint, struct stamp_range range,
               struct error *err);

/* The index of the first sample from that stamp on. */
size_t stamped_find(const stamped_list *list, int64_t stamp);
