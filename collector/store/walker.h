/* Reads a node's blocks, and shows frames that are not yet sealed as blocks too. */
#pragma once

#include "base/array.h"
#include "collector/store/chain.h"
#include "collector/store/seal.h"

/* It keeps its memory and its open files from one walk to the next. */
struct walker {
    struct db *db;
    struct ignored ignored; /* what no visit reads; open chunks are then quicker */
    int64_t boot;           /* of the block at hand, as clocks_boot() gives it */
    size_t damaged;         /* blocks passed over */

    struct sealer *sealer;
    struct block *block;
    struct segment_files files;
    struct chain chain;
    ARRAY(struct open_chunk {
        int64_t stop;
        int64_t id;
    })
    open; /* of the walk at hand */

    ARRAY(int64_t) expected; /* nodes, in the order of the walks to come */
    void *fetched;           /* what a remote store has fetched of them */
    void (*fetched_free)(void *fetched);
};

/* What a walk covers. */
struct stretch {
    int64_t node;
    int64_t from;
    int64_t to;
    bool open; /* only what is not sealed */
};

typedef int block_visit(struct block *block, void *data);

int walker_init(struct walker *walker, struct db *db);
void walker_free(struct walker *walker);

/* Names the next node that will be walked, which lets a remote store fetch several at once. */
int walker_expect(struct walker *walker, int64_t node);

/*
 * Visits, in order of time, the node's blocks that have a tick after `from` and up to `to`, open
 * chunks included; those may lack their ticks up to `from`. A damaged block, which `visit` tells
 * by -EBADMSG, is counted and passed over. Any other negative result ends the walk.
 */
int walker_walk(struct walker *walker, int64_t node, int64_t from, int64_t to, block_visit *visit,
                void *data);
/* The same for only what is not sealed, but with all its ticks. */
int walker_walk_open(struct walker *walker, int64_t node, int64_t from, int64_t to,
                     block_visit *visit, void *data);

/* Loads walker->block. Gives -EBADMSG if it is damaged or gone. */
int walker_load(struct walker *walker, struct location block);

/* Loads walker->block with the unsealed frames of the chunk of that id. */
int walker_load_open(struct walker *walker, int64_t id);

/* Makes a block of the chunk's unsealed frames, as sealer_finish() does. */
int walker_seal(struct walker *walker, const struct chunk *chunk, bool carry, struct reader *block);

/* Gives the chunk's carry as it would be if it were sealed now, until the walker's next use. */
int walker_recap(struct walker *walker, const struct chunk *chunk, struct reader *carry);
