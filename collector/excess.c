/* Rewrites a frame without the series that are over the limit. */
#include "collector/excess.h"

#include <inttypes.h>

static struct reader values_before(struct reader values, int64_t end)
{
    struct reader rest = values;
    int64_t column = -1, change;

    values.end = values.at;
    while (tick_next(&rest, &column, &change) && column < end)
        values.end = rest.at;
    return values;
}

static void state_excess(const struct chunk *chunk, struct buf *out)
{
    struct record record = {RECORD_SOURCE, .source = {"series_limit", SOURCE_FAILING, ""}};

    snprintf(record.source.reason, sizeof(record.source.reason),
             "the collector keeps only the first %" PRId64 " of the node's %" PRId64
             " series; raise its series_limit, or turn off sources on the node",
             chunk->columns, chunk->columns + chunk->excess);
    record_write(out, &record);
}

void excess_remove(const struct chunk *before, const struct chunk *after, struct reader records,
                   struct buf *out)
{
    int64_t columns = before->columns;
    struct record record;

    for (const uint8_t *at = records.at; record_read(&records, &record) > 0; at = records.at) {
        if (record.type == RECORD_TICK) {
            record.tick.values = values_before(record.tick.values, after->columns);
            record_write(out, &record);
        } else if (record.type != RECORD_COLUMN || columns++ < after->columns) {
            buf_put(out, at, (size_t)(records.at - at));
        }
    }
    if (after->excess > before->excess)
        state_excess(after, out);
}
