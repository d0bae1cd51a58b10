/* The body of a block in the store, under the checksums that it should have, or of a roll-up. */
#include "tests/fuzz/fuzz.h"

#include "collector/query/digest.h"
#include "collector/store/block.h"

#define COUNTERS_TRIED 32

static bool read_scope(struct block *block, enum scope scope)
{
    static int64_t values[CHUNK_TICKS_MAX + 1];
    struct block_cursor cursor;
    bool sound = true;
    int r = block_subjects(block, scope, &cursor);

    while (r >= 0 && (r = block_next(&cursor)) > 0) {
        for (enum counter counter = 1; counter < COUNTERS_TRIED; counter++) {
            if (block_has(&cursor, counter))
                sound &= block_values(block, &cursor, counter, counter % 2, values) == 0;
        }
    }
    return sound && r == 0;
}

static bool read_block(struct reader input)
{
    AUTO(block_free_p) struct block *block = calloc(1, sizeof(*block));
    AUTO(buf_free) struct buf bytes = {0};
    size_t size = reader_left(&input);
    struct record record;
    struct reader tasks;
    bool sound = true;
    int r;

    for (size_t piece = 0; piece * BLOCK_PIECE < size; piece++)
        buf_put_u32(&bytes, block_checksum(input.at, size, piece));
    buf_put(&bytes, input.at, size);
    if (!block || block_load(block, bytes.data, bytes.size) < 0)
        return false;
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        sound &= read_scope(block, scope);
    r = block_tasks(block, &tasks);
    while (r >= 0 && (r = record_read(&tasks, &record)) > 0)
        continue;
    return sound && r == 0;
}

static bool read_digests(struct reader input, const char *track)
{
    AUTO(tape_free) struct tape tape = {0};
    struct digest digest;
    int r;

    while ((r = digest_next(&input, &digest)) > 0 &&
           digest_read(&digest, track_find(track), &tape) == 0)
        continue;
    return r == 0 && tape.entries.count > 0;
}

bool fuzz(struct reader input)
{
    int taken = read_block(input);

    taken += read_digests(input, "net_io");
    taken += read_digests(input, "mem_used");
    taken += read_digests(input, "ipc");
    return taken > 0;
}
