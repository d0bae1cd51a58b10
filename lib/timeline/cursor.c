/* Finds blocks through a lane's index, decodes their items, and checks a whole file with that. */
#include "timeline/cursor.h"

struct entry {
    uint64_t key;
    uint64_t offset;
    uint32_t size;
};

void cursor_start(struct cursor *cursor, const struct timeline_file *timeline, struct lane lane)
{
    cursor->timeline = timeline;
    cursor->lane = lane;
    cursor->next = cursor->key = cursor->consumed = cursor->page = 0;
    cursor->held_offset = cursor->held_size = 0;
    cursor->item = (struct reader){0};
    cursor->failure = 0;
}

static struct entry entry_at(struct cursor *cursor, uint64_t block)
{
    uint64_t page = block / CURSOR_PAGE, first = page * CURSOR_PAGE;
    struct reader in =
        reader_of(cursor->entries + (block - first) * TIMELINE_ENTRY_SIZE, TIMELINE_ENTRY_SIZE);
    struct entry entry = {0};

    if (!cursor->failure && cursor->page != page + 1)
        cursor->failure = timeline_read_bytes(
            cursor->timeline->fd, cursor->lane.index + first * TIMELINE_ENTRY_SIZE, cursor->entries,
            MIN(cursor->lane.blocks - first, CURSOR_PAGE) * TIMELINE_ENTRY_SIZE);
    if (cursor->failure)
        return entry;
    cursor->page = page + 1;
    entry.key = reader_u64(&in);
    entry.offset = reader_u64(&in);
    entry.size = reader_u32(&in);
    return entry;
}

void cursor_seek(struct cursor *cursor, uint64_t key)
{
    uint64_t low = 0, high = cursor->lane.blocks;

    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;

        if (entry_at(cursor, middle).key < key)
            low = middle;
        else
            high = middle;
    }
    cursor->failure = cursor_result(cursor);
    cursor->next = low;
    cursor->key = 0;
    cursor->item = (struct reader){0};
}

/* A lane's blocks lie one after another before its index, so the next few come with this one. */
static int hold(struct cursor *cursor, struct entry entry)
{
    uint64_t before_index = cursor->lane.index - MIN(entry.offset, cursor->lane.index);

    if (entry.offset >= cursor->held_offset && entry.size <= cursor->held_size &&
        entry.offset - cursor->held_offset <= cursor->held_size - entry.size)
        return 0;
    cursor->held_offset = entry.offset;
    cursor->held_size = MAX(entry.size, MIN(before_index, CURSOR_AHEAD));
    return timeline_read_bytes(cursor->timeline->fd, entry.offset, cursor->held, cursor->held_size);
}

bool cursor_enter_block(struct cursor *cursor)
{
    struct entry entry;

    if (cursor->next >= cursor->lane.blocks)
        return false;
    entry = entry_at(cursor, cursor->next++);
    if (!cursor->failure &&
        (entry.size == 0 || entry.size > sizeof(cursor->held) || entry.key < cursor->key))
        cursor->failure = -EBADMSG;
    if (!cursor->failure)
        cursor->failure = hold(cursor, entry);
    if (cursor->failure)
        return false;
    cursor->key = entry.key;
    cursor->item = reader_of(cursor->held + (entry.offset - cursor->held_offset), entry.size);
    cursor->consumed += entry.size;
    return true;
}

void cursor_tile(struct cursor *cursor, uint32_t cells[TILE_CELLS])
{
    for (size_t at = 0; at < TILE_CELLS && !cursor->item.failed;) {
        uint64_t length = reader_varint(&cursor->item);
        uint32_t state = cursor_state(cursor);

        if (length == 0 || length > TILE_CELLS - at)
            cursor->item.failed = true;
        for (; length > 0 && !cursor->item.failed; length--)
            cells[at++] = state;
    }
}

struct timeline_end cursor_end(struct cursor *cursor)
{
    struct timeline_end end = {.time = cursor->key};
    uint64_t peer = reader_varint(&cursor->item);

    end.receives = peer & 1;
    end.peer = (uint32_t)(peer >> 1);
    end.peer_time = end.time + (uint64_t)reader_signed(&cursor->item);
    end.bytes = reader_varint(&cursor->item);
    end.tag = (uint32_t)reader_bounded(&cursor->item, UINT32_MAX);
    if (peer >> 1 >= cursor->timeline->threads.count ||
        MAX(end.time, end.peer_time) > cursor->timeline->summary.length)
        cursor->item.failed = true;
    return cursor->item.failed ? (struct timeline_end){0} : end;
}

/* `room` is what is left of the file, so that blocks which share their bytes cannot multiply work.
 */
static int check_lane(const struct timeline_file *timeline, struct lane lane, enum lane_kind kind,
                      uint64_t *room)
{
    uint32_t cells[TILE_CELLS];
    struct cursor cursor;

    cursor_start(&cursor, timeline, lane);
    while (cursor_next(&cursor)) {
        if (cursor.consumed + lane.blocks * TIMELINE_ENTRY_SIZE > *room)
            return -EBADMSG;
        if (kind == LANE_CHANGES)
            cursor_state(&cursor);
        else if (kind == LANE_TILES)
            cursor_tile(&cursor, cells);
        else
            cursor_end(&cursor);
    }
    *room -= cursor.consumed + lane.blocks * TIMELINE_ENTRY_SIZE;
    return cursor_result(&cursor);
}

int timeline_check(const struct timeline_file *timeline)
{
    uint64_t room = timeline->summary.head;
    int r = timeline_verify(timeline, NULL, NULL);

    for (size_t i = 0; r == 0 && i < timeline->parts.count; i++) {
        if (__builtin_sub_overflow(room, timeline->parts.items[i].size, &room))
            return -EBADMSG;
    }
    for (size_t i = 0; r == 0 && i < timeline->threads.count; i++) {
        for (int kind = 0; r == 0 && kind < LANE_COUNT; kind++)
            r = check_lane(timeline, timeline->threads.items[i].lanes[kind], kind, &room);
    }
    return r;
}
