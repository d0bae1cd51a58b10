/*
 * Reduces a thread's states to cells.
 *
 * At level L, cell N is the 2^L ns from N * 2^L on. Its state is the one that held for longest in
 * it, and the lowest of those that tie; only the thread's own life counts. A tile is TILE_CELLS
 * cells. The file holds every tile in which more than TILE_BLOCKS blocks of changes start, and any
 * other is made from those few blocks. So no tile costs more than that, at any level.
 */
#pragma once

#include "timeline/cursor.h"

struct tally {
    uint64_t cell; /* a serial number, so that nothing has to be cleared */
    uint64_t time;
};

/* All zeros but for `timeline` is ready. */
struct tiler {
    const struct timeline_file *timeline;
    const struct timeline_thread *thread;
    struct cursor changes;
    struct cursor tiles;
    ARRAY(struct tally) tallies; /* by state */
    uint64_t serial;
};

void tiler_free(struct tiler *tiler);

/* Chooses the thread for the calls below. The timeline may have gained routines since the last. */
int tiler_start(struct tiler *tiler, const struct timeline_thread *thread);

/* Makes cells from the changes. Gives -EBADMSG if that takes more than so many blocks. */
int tiler_make(struct tiler *tiler, int level, uint64_t first, size_t count, uint64_t blocks_most,
               uint32_t *cells);

/* `count` cells from `first` on. */
int tiler_cells(struct tiler *tiler, int level, uint64_t first, size_t count, uint32_t *cells);

static inline uint64_t tile_key(int level, uint64_t tile)
{
    return (uint64_t)level << TIMELINE_LEVEL_MAX | tile;
}

/* The first level at which cell 0 holds that time. Higher levels are the same. */
static inline int time_level(uint64_t time)
{
    return time ? 64 - __builtin_clzll(time) : 0;
}
