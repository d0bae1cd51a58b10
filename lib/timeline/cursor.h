/* Walks the items of one lane of a timeline. Failure is sticky. */
#pragma once

#include "timeline/timeline.h"

#define CURSOR_PAGE 128        /* entries of the index that are read at once */
#define CURSOR_AHEAD (4 * KIB) /* of a lane's blocks that are read at once */

struct cursor {
    const struct timeline_file *timeline;
    struct lane lane;
    uint64_t next; /* block */
    uint64_t key;  /* of the item */
    struct reader item;
    uint64_t consumed; /* the bytes of all blocks that it has entered */
    int failure;
    uint64_t page;        /* in `entries`, plus 1 */
    uint64_t held_offset; /* of the bytes in `held` */
    uint64_t held_size;
    uint8_t entries[CURSOR_PAGE * TIMELINE_ENTRY_SIZE];
    uint8_t held[TIMELINE_BLOCK_SIZE_MAX];
};

/* Goes before the lane's first item. */
void cursor_start(struct cursor *cursor, const struct timeline_file *timeline, struct lane lane);

/* Goes before the last block that starts below `key`, or before the first. */
void cursor_seek(struct cursor *cursor, uint64_t key);

bool cursor_enter_block(struct cursor *cursor);

/* Most distances between keys take two or three bytes, and a call for each costs a third more. */
static inline uint64_t cursor_distance(struct reader *item)
{
    const uint8_t *at = item->at;

    if (reader_left(item) < 3 || at[0] < 0x80 || (at[1] & at[2]) >= 0x80)
        return reader_varint(item);
    item->at += at[1] < 0x80 ? 2 : 3;
    return (at[0] & 0x7fU) | (at[1] & 0x7fU) << 7 | (at[1] < 0x80 ? 0 : (unsigned)at[2] << 14);
}

/* Sets cursor->key. The caller then takes the rest of the item, with one of the functions below. */
static inline bool cursor_next(struct cursor *cursor)
{
    if (cursor->item.failed || (cursor->item.at == cursor->item.end && !cursor_enter_block(cursor)))
        return false;
    if (__builtin_add_overflow(cursor->key, cursor_distance(&cursor->item), &cursor->key))
        cursor->item.failed = true;
    return !cursor->item.failed;
}

static inline uint32_t cursor_state(struct cursor *cursor)
{
    uint64_t state = reader_varint(&cursor->item);

    if (state <= cursor->timeline->routines.count)
        return (uint32_t)state;
    cursor->item.failed = true;
    return 0;
}

void cursor_tile(struct cursor *cursor, uint32_t cells[TILE_CELLS]);
/* All but its `thread`. */
struct timeline_end cursor_end(struct cursor *cursor);

/* 0, or why it stopped early. */
static inline int cursor_result(const struct cursor *cursor)
{
    return !cursor->failure && cursor->item.failed ? -EBADMSG : cursor->failure;
}
