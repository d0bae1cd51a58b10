/* Packs items into blocks and lanes, and stores the tiles of whatever is dense. */
#include "timeline/builder.h"

#include "base/fs.h"

void builder_start(struct builder *builder, int fd)
{
    *builder = (struct builder){.timeline.fd = fd, .tiler.timeline = &builder->timeline};
    timeline_put_summary(&builder->out, &builder->timeline.summary);
}

void builder_free(struct builder *builder)
{
    timeline_close(&builder->timeline);
    tiler_free(&builder->tiler);
    buf_free(&builder->out);
    buf_free(&builder->index);
}

static void fail(struct builder *builder, int code)
{
    if (builder->failure == 0)
        builder->failure = code;
}

static uint64_t position(const struct builder *builder)
{
    return builder->written + builder->out.size;
}

static void flush(struct builder *builder)
{
    if (builder->out.failed || builder->index.failed)
        fail(builder, -ENOMEM);
    if (position(builder) > TIMELINE_SIZE_MAX)
        fail(builder, -EFBIG);
    if (builder->failure == 0)
        fail(builder, fs_write_all(builder->timeline.fd, builder->out.data, builder->out.size));
    builder->written += builder->out.size;
    buf_clear(&builder->out);
}

static void end_block(struct builder *builder)
{
    if (builder->items > 0) {
        buf_put_u64(&builder->index, builder->block);
        buf_put_u32(&builder->index, (uint32_t)(position(builder) - builder->block));
    }
    builder->items = 0;
    if (builder->out.size >= TIMELINE_WRITE_SIZE)
        flush(builder);
}

static void begin_item(struct builder *builder, uint64_t key)
{
    if (builder->items == TIMELINE_BLOCK_ITEMS)
        end_block(builder);
    if (builder->items++ == 0) {
        buf_put_u64(&builder->index, key);
        builder->block = position(builder);
        builder->key = key;
    }
    buf_put_varint(&builder->out, key - builder->key);
    builder->key = key;
}

/* Gives the index away. */
static struct buf end_lane(struct builder *builder, struct lane *lane)
{
    struct buf index;

    end_block(builder);
    index = builder->index;
    *lane = (struct lane){position(builder), index.size / TIMELINE_ENTRY_SIZE};
    if (index.size > 0)
        buf_put(&builder->out, index.data, index.size);
    builder->out.failed |= index.failed;
    builder->index = (struct buf){0};
    return index;
}

static void extend(struct builder *builder, uint64_t time)
{
    struct timeline_summary *summary = &builder->timeline.summary;

    summary->length = MAX(summary->length, time);
    if (time >> TIMELINE_LEVEL_MAX)
        fail(builder, -ERANGE);
}

void builder_change(struct builder *builder, struct timeline_thread *thread, uint64_t time,
                    uint32_t state)
{
    if (!builder->changing) {
        thread->start = time;
        builder->state = builder->next_state = 0;
        builder->changing = true;
    } else if (time > builder->next_time && builder->next_state != builder->state) {
        begin_item(builder, builder->next_time);
        buf_put_varint(&builder->out, builder->next_state);
        builder->state = builder->next_state;
    }
    builder->next_state = state;
    thread->end = builder->next_time = time;
}

static void add_tile(struct builder *builder, int level, uint64_t tile)
{
    uint32_t cells[TILE_CELLS];

    fail(builder,
         tiler_make(&builder->tiler, level, tile * TILE_CELLS, TILE_CELLS, UINT64_MAX, cells));
    begin_item(builder, tile_key(level, tile));
    for (size_t at = 0, length; at < TILE_CELLS; at += length) {
        for (length = 1; at + length < TILE_CELLS && cells[at + length] == cells[at];)
            length++;
        buf_put_varint(&builder->out, length);
        buf_put_varint(&builder->out, cells[at]);
    }
    end_block(builder);
}

static void add_tiles(struct builder *builder, int level, const struct buf *index)
{
    uint64_t tile = 0, blocks = 0;

    for (size_t at = 0; at < index->size && !builder->failure; at += TIMELINE_ENTRY_SIZE) {
        struct reader entry = reader_of(index->data + at, TIMELINE_ENTRY_SIZE);
        uint64_t next = (reader_u64(&entry) >> level) / TILE_CELLS;

        blocks = next == tile ? blocks + 1 : 1;
        tile = next;
        if (blocks == TILE_BLOCKS + 1)
            add_tile(builder, level, tile);
    }
}

void builder_end_changes(struct builder *builder, struct timeline_thread *thread)
{
    AUTO(buf_free) struct buf index = end_lane(builder, &thread->lanes[LANE_CHANGES]);
    AUTO(buf_free) struct buf tiles = {0};

    builder->changing = false;
    extend(builder, thread->end);
    if (thread->lanes[LANE_CHANGES].blocks <= TILE_BLOCKS)
        return;
    flush(builder);
    fail(builder, tiler_start(&builder->tiler, thread));
    for (int level = 0; !builder->failure && level <= time_level(thread->end); level++)
        add_tiles(builder, level, &index);
    tiles = end_lane(builder, &thread->lanes[LANE_TILES]);
}

void builder_message(struct builder *builder, const struct timeline_end *end)
{
    begin_item(builder, end->time);
    buf_put_varint(&builder->out, (uint64_t)end->peer << 1 | end->receives);
    buf_put_signed(&builder->out, (int64_t)(end->peer_time - end->time));
    buf_put_varint(&builder->out, end->bytes);
    buf_put_varint(&builder->out, end->tag);
    builder->timeline.messages += !end->receives;
    extend(builder, end->time);
}

void builder_end_messages(struct builder *builder, struct timeline_thread *thread)
{
    struct buf index = end_lane(builder, &thread->lanes[LANE_MESSAGES]);

    buf_free(&index);
}

void builder_part(struct builder *builder, int rank, const struct buf *bytes)
{
    struct timeline_part *part = array_add(&builder->timeline.parts);

    if (part)
        *part = (struct timeline_part){rank, position(builder), bytes->size};
    else
        fail(builder, -ENOMEM);
    buf_put(&builder->out, bytes->data, bytes->size);
    end_block(builder);
}

void builder_annex(struct builder *builder, const struct buf *bytes)
{
    builder->timeline.annex = (struct timeline_part){0, position(builder), bytes->size};
    if (bytes->size > ANNEX_SIZE_MAX)
        fail(builder, -EFBIG);
    buf_put(&builder->out, bytes->data, bytes->size);
    end_block(builder);
}

static void write_summary(struct builder *builder)
{
    timeline_put_summary(&builder->out, &builder->timeline.summary);
    builder->written = 0;
    if (lseek(builder->timeline.fd, 0, SEEK_SET) < 0)
        fail(builder, error_code(errno));
    flush(builder);
}

int builder_finish(struct builder *builder)
{
    struct timeline_file *timeline = &builder->timeline;
    struct timeline_summary *summary = &timeline->summary;

    summary->head = position(builder);
    timeline_put_head(&builder->out, timeline);
    summary->size = position(builder);
    if (summary->size - summary->head > TIMELINE_HEAD_MAX ||
        timeline->routines.count > TIMELINE_ROUTINES_MAX ||
        timeline->threads.count > TIMELINE_THREADS_MAX ||
        MAX(timeline->processes.count, timeline->parts.count) > TIMELINE_THREADS_MAX)
        fail(builder, -EFBIG);
    flush(builder);
    write_summary(builder);
    if (builder->failure == 0)
        fail(builder, timeline_checksum(timeline->fd, summary->size, &summary->checksum));
    write_summary(builder);
    return builder->failure;
}
