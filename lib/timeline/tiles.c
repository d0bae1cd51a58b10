/* Finds the state that holds for longest in each cell, or the stored tile that says so. */
#include "timeline/tiles.h"

#include <string.h>

/* Cells as they are being filled. Times count from the start of the first. */
struct filling {
    int level;
    uint32_t *cells;
    uint64_t cell; /* that the tallies are of */
    uint64_t best; /* the time of its leading state */
};

void tiler_free(struct tiler *tiler)
{
    free(tiler->tallies.items);
}

int tiler_start(struct tiler *tiler, const struct timeline_thread *thread)
{
    while (tiler->tallies.count <= tiler->timeline->routines.count) {
        if (!array_add(&tiler->tallies))
            return -ENOMEM;
    }
    tiler->thread = thread;
    cursor_start(&tiler->changes, tiler->timeline, thread->lanes[LANE_CHANGES]);
    cursor_start(&tiler->tiles, tiler->timeline, thread->lanes[LANE_TILES]);
    return 0;
}

/* For a span within one cell. */
static inline void add_part(struct tiler *tiler, struct filling *filling, uint32_t state,
                            uint64_t cell, uint64_t time)
{
    struct tally *tally = &tiler->tallies.items[state];

    if (cell != filling->cell) {
        filling->cell = cell;
        filling->best = 0;
        tiler->serial++;
    }
    tally->time = (tally->cell == tiler->serial ? tally->time : 0) + time;
    tally->cell = tiler->serial;
    if (tally->time > filling->best ||
        (tally->time == filling->best && state < filling->cells[cell])) {
        filling->best = tally->time;
        filling->cells[cell] = state;
    }
}

static inline void add_time(struct tiler *tiler, struct filling *filling, uint32_t state,
                            uint64_t from, uint64_t to)
{
    const uint64_t last = (to - 1) >> filling->level;
    uint64_t cell = from >> filling->level;

    if (cell < last) {
        add_part(tiler, filling, state, cell, ((cell + 1) << filling->level) - from);
        while (++cell < last)
            filling->cells[cell] = state;
        from = last << filling->level;
    }
    add_part(tiler, filling, state, last, to - from);
}

int tiler_make(struct tiler *tiler, int level, uint64_t first, size_t count, uint64_t blocks_most,
               uint32_t *cells)
{
    struct filling filling = {.level = level, .cells = cells, .cell = UINT64_MAX};
    const uint64_t zero = first << level;
    const uint64_t end = MIN((first + count) << level, tiler->thread->end);
    uint64_t at = MAX(zero, tiler->thread->start), first_block;
    struct cursor *changes = &tiler->changes;
    uint32_t state = 0;

    memset(cells, 0, count * sizeof(*cells));
    cursor_seek(changes, at + 1);
    first_block = changes->next;
    while (at < end) {
        bool more = cursor_next(changes);
        uint64_t until = more ? MIN(changes->key, end) : end;

        if (changes->next - first_block > blocks_most)
            return -EBADMSG;
        if (until > at) {
            add_time(tiler, &filling, state, at - zero, until - zero);
            at = until;
        }
        state = more ? cursor_state(changes) : 0;
    }
    return cursor_result(changes);
}

/* Makes cells of tiles that are not stored, in one pass over their changes. */
static int make_sparse(struct tiler *tiler, int level, uint64_t first, uint64_t end,
                       uint32_t *cells)
{
    uint64_t tiles = (end - 1) / TILE_CELLS - first / TILE_CELLS + 1;

    /* With the block that holds their start, and the one that shows their end. */
    return first < end
               ? tiler_make(tiler, level, first, end - first, tiles * TILE_BLOCKS + 2, cells)
               : 0;
}

static bool read_tile(struct tiler *tiler, int level, uint64_t tile, uint32_t cells[TILE_CELLS])
{
    struct cursor *tiles = &tiler->tiles;

    cursor_seek(tiles, tile_key(level, tile) + 1);
    if (!cursor_next(tiles) || tiles->key != tile_key(level, tile))
        return false;
    cursor_tile(tiles, cells);
    return true;
}

int tiler_cells(struct tiler *tiler, int level, uint64_t first, size_t count, uint32_t *cells)
{
    const uint64_t end = first + count;
    uint64_t done = first;
    uint32_t tile[TILE_CELLS];
    int r = 0;

    level = MIN(level, time_level(tiler->thread->end));
    for (uint64_t at = first, next; r == 0 && at < end; at = next) {
        next = MIN((at / TILE_CELLS + 1) * TILE_CELLS, end);
        if (read_tile(tiler, level, at / TILE_CELLS, tile)) {
            r = make_sparse(tiler, level, done, at, cells + (done - first));
            memcpy(cells + (at - first), tile + at % TILE_CELLS, (next - at) * sizeof(*cells));
            done = next;
        }
        r = r ?: cursor_result(&tiler->tiles);
    }
    return r ?: make_sparse(tiler, level, done, end, cells + (done - first));
}
