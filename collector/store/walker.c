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
    chain_free(&walker->chain);
    free(walker->open.items);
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

/* A query walks each node once for each scope. The writer's places may be undone and used again. */
static int read_chain(struct walker *walker, const struct chunk *chunk, int64_t from)
{
    struct store *store = walker->db->store;
    struct chain *chain = &walker->chain;

    if (walker->db == store->writer)
        segments_flush(&store->segments);
    else if (chain->tail && chain->tail == chunk->tail.place && chain->from == from)
        return 0;
    return chain_read(chain, &walker->files, store->segments.folder, chunk, from);
}

static int add_carry(struct walker *walker, struct location block)
{
    struct reader carry = {0};
    int r = walker_load(walker, block);

    if (r == 0)
        r = block_section(walker->block, SECTION_CARRY, &carry);
    return r < 0 ? r : sealer_add(walker->sealer, carry);
}

/* Gives the sealer the unsealed frames, or at least those with ticks after `from`. */
static int replay(struct walker *walker, const struct chunk *chunk, int64_t from)
{
    const struct chain *chain = &walker->chain;
    int r = read_chain(walker, chunk, from);

    if (r == 0)
        r = sealer_begin(walker->sealer, (size_t)chunk->columns,
                         (size_t)(chunk->ticks - chain->ticks_before), walker->ignored);
    if (r == 0 && chunk->block.place && !chain->recapped)
        r = add_carry(walker, chunk->block);
    for (size_t i = chain->parts.count; r == 0 && i-- > 0;)
        r = sealer_add(walker->sealer, reader_of(chain->bytes.data + chain->parts.items[i].at,
                                                 chain->parts.items[i].size));
    return r;
}

int walker_seal(struct walker *walker, const struct chunk *chunk, bool carry, struct reader *block)
{
    return replay(walker, chunk, INT64_MIN) ?: sealer_finish(walker->sealer, carry, block);
}

int walker_recap(struct walker *walker, const struct chunk *chunk, struct reader *carry)
{
    return replay(walker, chunk, INT64_MAX) ?: sealer_carry(walker->sealer, carry);
}

static int load_open(struct walker *walker, const struct chunk *chunk, int64_t from)
{
    struct reader bytes = {0};
    int r = replay(walker, chunk, from) ?: sealer_finish(walker->sealer, false, &bytes);

    return r < 0 ? r : block_load(walker->block, bytes.at, reader_left(&bytes));
}

int walker_load_open(struct walker *walker, int64_t id)
{
    struct chunk chunk = chunks_get(walker->db, id);

    return load_open(walker, &chunk, INT64_MIN);
}

/* Retention removes a segment before the rows of its blocks. */
static bool has_expired(struct db *db, int64_t place)
{
    return db_number(db, "SELECT retired FROM segments WHERE id = ?1",
                     DB_INT(PLACE_SEGMENT(place)));
}

/* One walk of the embedded store. */
struct tour {
    struct walker *walker;
    const struct stretch *stretch;
    block_visit *visit;
    void *data;
    size_t next_open;
};

/* `loaded` is what loading the block gave, and `place` is 0 for an open chunk. */
static int show(const struct tour *tour, int loaded, int64_t place)
{
    struct walker *walker = tour->walker;
    int r = loaded ?: tour->visit(walker->block, tour->data);

    if (r != -EBADMSG)
        return MIN(r, 0);
    walker->damaged += !has_expired(walker->db, place);
    return 0;
}

static int compare_open(const void *left, const void *right)
{
    const struct open_chunk *a = left, *b = right;

    return a->stop != b->stop ? ORDER(a->stop, b->stop) : ORDER(a->id, b->id);
}

/* As a rule there is one, and SQLite's sorter would cost more than finding it. */
static int find_open(struct walker *walker, const struct stretch *stretch)
{
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(walker->db,
                  "SELECT stop, id FROM chunks INDEXED BY chunks_open"
                  " WHERE node = ?1 AND head NOTNULL AND stop > ?2 AND start <= ?3",
                  DB_INT(stretch->node), DB_INT(stretch->from), DB_INT(stretch->to));

    walker->open.count = 0;
    while (db_next(walker->db, rows)) {
        struct open_chunk *open = array_add(&walker->open);

        if (!open)
            return -ENOMEM;
        *open = (struct open_chunk){row_number(rows, 0), row_number(rows, 1)};
    }
    array_sort(&walker->open, compare_open);
    return 0;
}

static int show_open_up_to(struct tour *tour, int64_t stop)
{
    int64_t from = tour->stretch->open ? INT64_MIN : tour->stretch->from;
    struct walker *walker = tour->walker;
    int r = 0;

    while (r == 0 && tour->next_open < walker->open.count &&
           walker->open.items[tour->next_open].stop <= stop) {
        struct chunk chunk = chunks_get(walker->db, walker->open.items[tour->next_open++].id);

        walker->boot = chunk.boot;
        r = show(tour, load_open(walker, &chunk, from), 0);
    }
    return r;
}

static int show_sealed(struct tour *tour)
{
    const struct stretch *stretch = tour->stretch;
    struct walker *walker = tour->walker;
    AUTO_ROWS sqlite3_stmt *rows = db_select(
        walker->db,
        "SELECT stop, boot, place, size FROM blocks WHERE " SQL_BLOCKS_WITHIN " ORDER BY stop",
        DB_INT(stretch->node), DB_INT(stretch->from), DB_INT(stretch->to));
    int r = 0;

    while (r == 0 && db_next(walker->db, rows)) {
        struct location block = {row_number(rows, 2), row_number(rows, 3)};

        r = show_open_up_to(tour, row_number(rows, 0) - 1);
        walker->boot = row_number(rows, 1);
        if (r == 0)
            r = show(tour, walker_load(walker, block), block.place);
    }
    return r;
}

static int walk(struct walker *walker, const struct stretch *stretch, block_visit *visit,
                void *data)
{
    struct remote *remote = walker->db->store->remote;
    struct tour tour = {walker, stretch, visit, data, 0};
    int r;

    if (remote)
        return remote->walk(remote, walker, stretch, visit, data);
    r = find_open(walker, stretch);
    if (r == 0 && !stretch->open)
        r = show_sealed(&tour);
    return r < 0 ? r : show_open_up_to(&tour, INT64_MAX);
}

int walker_walk(struct walker *walker, int64_t node, int64_t from, int64_t to, block_visit *visit,
                void *data)
{
    return walk(walker, &(struct stretch){node, from, to, false}, visit, data);
}

int walker_walk_open(struct walker *walker, int64_t node, int64_t from, int64_t to,
                     block_visit *visit, void *data)
{
    return walk(walker, &(struct stretch){node, from, to, true}, visit, data);
}
