/* Reads a node's past in cluster time: from roll-ups where they serve, and else from blocks. */
#pragma once

#include "collector/query/clocks.h"
#include "collector/query/digest.h"
#include "collector/store/chunks.h"

/* It keeps its memory from one walk to the next. */
struct history {
    struct walker *walker;
    int64_t work; /* samples read so far; past QUERY_WORK_MAX a walk ends with -ETIME */

    struct clock_reader clocks;
    struct samples *samples;
    struct buf rollup;
    ZSTD_DCtx *zstd;
};

/* Starts `walker` too, which must outlive it. */
int history_init(struct history *history, struct walker *walker, struct db *db);
void history_free(struct history *history);

/* Counts samples as read. Gives 0 or -ETIME. */
int history_spend(struct history *history, size_t samples);

/* As walker_walk(), but a block's `realtime` is cluster time. */
int history_blocks(struct history *history, int64_t node, struct window window,
                   int (*visit)(struct block *block, void *data), void *data);

/* What a block or a roll-up has of one series. */
struct excerpt {
    size_t track; /* its place among the walk's tracks */
    const struct subject *subject;
    const struct extent *extent;

    const struct block_cursor *cursor; /* one of these is NULL */
    const struct digest *digest;
};

struct walk {
    int64_t node;
    enum scope scope;
    struct window window;
    int64_t longest; /* the period of the coarsest roll-ups that may serve; 0 for none */
    const struct track *const *tracks; /* a NULL among them is passed over */
    size_t track_count;
    int (*visit)(const struct excerpt *excerpt, void *data);
    int (*visit_block)(struct block *block, void *data); /* for its tasks, first; may be NULL */
    void *data;
};

/* Visits each series' excerpts in order of time. */
int history_walk(struct history *history, const struct walk *walk);

/* Adds the values of the excerpt that is being visited to `tape`. */
int history_read(struct history *history, const struct excerpt *excerpt, const struct track *track,
                 struct tape *tape);

/* Tells apart the series of one node. */
uint64_t excerpt_key(const struct excerpt *excerpt);
