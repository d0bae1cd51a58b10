/* Finds blocks and frames by their rows, and reads them from their segments. */
#include "collector/store/walker.h"

#include "collector/store/chunks.h"
#include "collector/store/store.h"

int walker_init(struct walker *walker, struct db *db)
{
    *walker =
        (struct walker){.db = db, .sealer = sealer_new(), .block = calloc(1, sizeof(struct block))};
    return walker->sealer && walker->block ? 0 : -ENOMEM;
}

void walker_free(struct walker *walker)
{
    sealer_free(walker->sealer);
    block_free(walker->block);
    segment_files_close(&walker->files);
    buf_free(&walker->frames);
    free(walker->frame_starts.items);
    free(walker->expected.items);
    if (walker->fetched)
        walker->fetched_free(walker->fetched);
}

int walker_expect(struct walker *walker, int64_t node)
{
    if (!walker->db->store->remote)
        return 0;
    if (!array_add(&walker->expected))
        return -ENOMEM;
    walker->expected.items[walker->expected.count - 1] = node;
    return 0;
}

static int file_of(struct walker *walker, int64_t place)
{
    struct store *store = walker->db->store;
    int fd = segment_files_get(&walker->files, store->segments.folder, PLACE_SEGMENT(place));

    if (walker->db == store->writer)
        segments_flush(&store->segments);
    return fd == -ENOENT ? -EBADMSG : fd;
}

int walker_load(struct walker *walker, struct location block)
{
    int fd = file_of(walker, block.place);

    return fd < 0 ? fd
                  : block_open(walker->block, fd, PLACE_OFFSET(block.place), (size_t)block.size);
}

/* Appends the frame's records to walker->frames, and moves `*at` to the frame before. */
static int read_frame(struct walker *walker, int64_t chunk, struct location *at)
{
    struct buf *frames = &walker->frames;
    size_t size = (size_t)at->size, *start;
    int fd = file_of(walker, at->place);
    struct reader link, records;
    uint32_t checksum;

    if (fd < 0)
        return fd;
    if (size < FRAME_LINK_SIZE || size > FRAME_LINK_SIZE + FRAME_PAYLOAD_MAX)
        return -EBADMSG;
    start = array_add(&walker->frame_starts);
    if (!start || !buf_reserve(frames, size))
        return -ENOMEM;
    if (pread(fd, frames->data + frames->size, size, PLACE_OFFSET(at->place)) != (ssize_t)size)
        return -EBADMSG;
    records = reader_of(frames->data + frames->size, size);
    link = reader_part(&records, FRAME_LINK_SIZE);
    checksum = chunks_checksum(chunk, link.at, records);
    if (reader_u32(&link) != checksum)
        return -EBADMSG;
    *start = frames->size;
    frames->size += size;
    at->size = reader_u32(&link);
    at->place = (int64_t)reader_u64(&link);
    return 0;
}

static int add_frames(struct walker *walker, const struct chunk *chunk)
{
    struct location at = chunk->tail;
    size_t end;
    int r = 0;

    buf_clear(&walker->frames);
    walker->frame_starts.count = 0;
    while (r == 0 && at.place)
        r = (int64_t)walker->frame_starts.count < chunk->frames ? read_frame(walker, chunk->id, &at)
                                                                : -EBADMSG;
    end = walker->frames.size;
    for (size_t i = walker->frame_starts.count; r == 0 && i-- > 0;) {
        size_t start = walker->frame_starts.items[i] + FRAME_LINK_SIZE;

        r = sealer_add(walker->sealer, reader_of(walker->frames.data + start, end - start));
        end = start - FRAME_LINK_SIZE;
    }
    return r;
}

static int add_carry(struct walker *walker, struct location block)
{
    struct reader carry = {0};
    int r = walker_load(walker, block);

    if (r == 0)
        r = block_section(walker->block, SECTION_CARRY, &carry);
    return r < 0 ? r : sealer_add(walker->sealer, carry);
}

int walker_seal(struct walker *walker, const struct chunk *chunk, bool carry, struct reader *block)
{
    int r = sealer_begin(walker->sealer, (size_t)chunk->columns,
                         (size_t)(chunk->ticks - chunk->sealed_ticks), walker->ignored);

    if (r == 0 && chunk->block.place)
        r = add_carry(walker, chunk->block);
    if (r == 0)
        r = add_frames(walker, chunk);
    return r < 0 ? r : sealer_finish(walker->sealer, carry, block);
}

int walker_load_open(struct walker *walker, int64_t id)
{
    struct chunk chunk = chunks_get(walker->db, id);
    struct reader bytes = {0};
    int r = walker_seal(walker, &chunk, false, &bytes);

    return r < 0 ? r : block_load(walker->block, bytes.at, reader_left(&bytes));
}

/* Retention removes a segment before the rows of its blocks. */
static bool has_expired(struct db *db, int64_t place)
{
    return db_number(db, "SELECT retired FROM segments WHERE id = ?1",
                     DB_INT(PLACE_SEGMENT(place)));
}

/* A row has the stop, the boot, and either a block's place and size or 0 and a chunk's id. */
static int walk_rows(struct walker *walker, sqlite3_stmt *found, block_visit *visit, void *data)
{
    AUTO_ROWS sqlite3_stmt *rows = found;

    while (db_next(walker->db, rows)) {
        struct location block = {row_number(rows, 2), row_number(rows, 3)};
        int r = block.place ? walker_load(walker, block) : walker_load_open(walker, block.size);

        walker->boot = row_number(rows, 1);
        if (r == 0)
            r = visit(walker->block, data);
        if (r == -EBADMSG)
            walker->damaged += !has_expired(walker->db, block.place);
        else if (r < 0)
            return r;
    }
    return 0;
}

#define SELECT_OPEN                                                                                \
    "SELECT stop, boot, 0, id FROM chunks INDEXED BY chunks_open"                                  \
    " WHERE node = ?1 AND head NOTNULL AND stop > ?2 AND start <= ?3 ORDER BY 1"

int walker_walk(struct walker *walker, int64_t node, int64_t from, int64_t to, block_visit *visit,
                void *data)
{
    struct remote *remote = walker->db->store->remote;

    if (remote)
        return remote->walk(remote, walker, &(struct stretch){node, from, to, false}, visit, data);
    return walk_rows(walker,
                     db_select(walker->db,
                               "SELECT stop, boot, place, size FROM blocks WHERE " SQL_BLOCKS_WITHIN
                               " UNION ALL " SELECT_OPEN,
                               DB_INT(node), DB_INT(from), DB_INT(to)),
                     visit, data);
}

int walker_walk_open(struct walker *walker, int64_t node, int64_t from, int64_t to,
                     block_visit *visit, void *data)
{
    struct remote *remote = walker->db->store->remote;

    if (remote)
        return remote->walk(remote, walker, &(struct stretch){node, from, to, true}, visit, data);
    return walk_rows(walker,
                     db_select(walker->db, SELECT_OPEN, DB_INT(node), DB_INT(from), DB_INT(to)),
                     visit, data);
}
