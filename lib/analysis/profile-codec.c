/*
 * A part of a profile as bytes: the version, a flag, and then counted lists of texts, of routines
 * and of each table's rows. A figure is the varint of a double with its bytes reversed, so a round
 * one is short.
 */
#include "analysis/profile.h"

#define PART_VERSION 1
#define RANK_MAX (INT32_MAX - 1)

static void put_figure(struct buf *bytes, double figure)
{
    uint64_t bits;

    memcpy(&bits, &figure, sizeof(bits));
    buf_put_varint(bytes, __builtin_bswap64(bits));
}

static double read_figure(struct reader *reader, double least)
{
    uint64_t bits = __builtin_bswap64(reader_varint(reader));
    double figure;

    memcpy(&figure, &bits, sizeof(figure));
    reader->failed |= !(figure >= least && figure <= PROFILE_UNBOUNDED);
    return figure;
}

static void put_routine(struct buf *bytes, const struct profile_routine *routine)
{
    buf_put_varint(bytes, (uint64_t)routine->name);
    buf_put_varint(bytes, routine->throttled);
    for (size_t i = 0; i < PROFILE_CLOCK_COUNT; i++) {
        const struct profile_times *times = &routine->times[i];
        const double figures[] = {times->calls, times->total, times->sum, times->least,
                                  times->most};

        for (size_t k = 0; k < (times->calls > 0 ? COUNT_OF(figures) : 1); k++)
            put_figure(bytes, figures[k]);
    }
    for (size_t i = 0; i < COUNT_OF(routine->samples); i++) {
        put_figure(bytes, routine->samples[i].count);
        put_figure(bytes, routine->samples[i].time);
    }
}

int profile_encode(const struct profile *part, struct buf *bytes, struct error *err)
{
    size_t start = bytes->size;

    if (part->failed)
        return error_memory(err);
    buf_put_varint(bytes, PART_VERSION);
    buf_put_varint(bytes, part->from_statistics);
    buf_put_varint(bytes, part->texts.count);
    for (size_t i = 0; i < part->texts.count; i++)
        buf_put_text(bytes, part->texts.items[i]);
    buf_put_varint(bytes, part->routines.count);
    for (size_t i = 0; i < part->routines.count; i++)
        put_routine(bytes, &part->routines.items[i]);
    for (int table = 0; table < PROFILE_TABLE_COUNT; table++) {
        buf_put_varint(bytes, part->tables[table].count);
        for (size_t i = 0; i < part->tables[table].count; i++) {
            const struct profile_row *row = &part->tables[table].items[i];

            for (size_t k = 0; k < PROFILE_KEYS; k++)
                buf_put_varint(bytes, (uint64_t)row->key[k] + 1);
            for (size_t k = 0; k < COUNT_OF(row->figures); k++)
                put_figure(bytes, row->figures[k]);
        }
    }
    if (bytes->failed)
        return error_memory(err);
    if (bytes->size - start <= PROFILE_PART_MAX)
        return 0;
    bytes->size = start;
    return error_set(err, E2BIG,
                     "a rank's profile, with its %zu names, is too large to store; take a part of "
                     "the trace with 'rankmon convert'",
                     part->texts.count);
}

/* Each text must be new, so that it gets the index that it had. */
static void read_texts(struct reader *reader, struct profile *part)
{
    uint64_t count = reader_bounded(reader, reader_left(reader));

    for (uint64_t i = 0; i < count && !reader->failed && !part->failed; i++) {
        struct reader bytes = reader_part(reader, reader_varint(reader));
        AUTO_FREE char *text =
            reader->failed ? NULL : strndup((const char *)bytes.at, reader_left(&bytes));

        part->failed |= !text && !reader->failed;
        reader->failed |= !text || profile_text(part, text) != (int)i;
    }
}

static void read_routine(struct reader *reader, struct profile *part)
{
    uint64_t name = reader_varint(reader);
    struct profile_routine *routine;

    reader->failed |= name >= part->texts.count;
    if (reader->failed)
        return;
    routine = profile_routine(part, (int)name);
    routine->throttled = reader_bounded(reader, 1);
    for (size_t i = 0; i < PROFILE_CLOCK_COUNT; i++) {
        struct profile_times *times = &routine->times[i];
        double *figures[] = {&times->total, &times->sum, &times->least, &times->most};

        times->calls = read_figure(reader, 0);
        for (size_t k = 0; times->calls > 0 && k < COUNT_OF(figures); k++)
            *figures[k] = read_figure(reader, 0);
    }
    for (size_t i = 0; i < COUNT_OF(routine->samples); i++) {
        routine->samples[i].count = read_figure(reader, 0);
        routine->samples[i].time = read_figure(reader, 0);
    }
}

static void read_row(struct reader *reader, struct profile *part, enum profile_table table)
{
    struct profile_row *row;
    int key[PROFILE_KEYS];

    for (size_t k = 0; k < PROFILE_KEYS; k++) {
        char kind = profile_keys[table][k];
        size_t known = kind == 'r' ? part->tables[table].count : part->texts.count;

        key[k] = (int)reader_bounded(reader, kind == 'n' ? RANK_MAX + 1 : known) - 1;
        reader->failed |= kind == 't' && key[k] < 0;
    }
    reader->failed |= table == PROFILE_SIZES && (key[0] < 0 || key[0] > 64);
    row = profile_row(part, table, key[0], key[1], key[2]);
    for (size_t k = 0; k < COUNT_OF(row->figures); k++)
        row->figures[k] += read_figure(reader, table == PROFILE_TRACKS ? -PROFILE_UNBOUNDED : 0);
}

int profile_add_encoded(struct profile *sum, const void *bytes, size_t size, int rank,
                        struct error *err)
{
    AUTO(profile_free) struct profile part = {0};
    struct reader reader = reader_of(bytes, size);

    reader.failed |= size > PROFILE_PART_MAX || reader_varint(&reader) != PART_VERSION;
    part.from_statistics = reader_bounded(&reader, 1);
    read_texts(&reader, &part);
    for (uint64_t left = reader_varint(&reader); left > 0 && !reader.failed; left--)
        read_routine(&reader, &part);
    for (int table = 0; table < PROFILE_TABLE_COUNT; table++) {
        for (uint64_t left = reader_varint(&reader); left > 0 && !reader.failed; left--)
            read_row(&reader, &part, table);
    }
    if (!part.failed && (reader.failed || reader_left(&reader) > 0))
        return error_set(err, EBADMSG,
                         "a profile is damaged, or of another version; import the trace again");
    return part.failed || (sum && profile_add(sum, &part, rank) < 0) ? error_memory(err) : 0;
}
