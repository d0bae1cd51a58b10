/* The cargo for any receiver of remote write: the value of each track at each tick. */
#include "base/text.h"
#include "collector/engine/relay.h"
#include "collector/query/places.h"
#include "collector/query/samples.h"
#include "wire/metric-names.h"

struct forwarder {
    struct samples samples;
    struct tape tape;
};

struct forwarding {
    struct relay *relay;
    const struct parcel *parcel;
    struct places places;
};

static void forwarding_free(struct forwarding *forwarding)
{
    places_free(&forwarding->places);
}

static void put_text(struct writing *writing, const char *label, const char *text)
{
    char valid[3 * JOB_TEXT_SIZE];

    writing_label(writing, metric_label(label), text_valid(valid, sizeof(valid), text));
}

/* `place` is NULL for a subject outside jobs. */
static void put_labels(struct writing *writing, const char *node, const struct subject *subject,
                       const struct place *place)
{
    if (subject->scope == SCOPE_CPU)
        writing_number(writing, "cpu", subject->number);
    put_text(writing, subject->scope == SCOPE_DEVICE ? "device" : "event", subject->name);
    if (place) {
        put_text(writing, "job", place->id);
        writing_label(writing, "job_key", place->key);
    }
    if (place && place->launch >= 0)
        writing_number(writing, "launch", (uint64_t)place->launch);
    writing_label(writing, "node", node);
    if (subject->scope == SCOPE_RANK)
        writing_number(writing, "rank", subject->number);
}

static int put_track(struct forwarding *forwarding, const struct block_cursor *cursor,
                     const struct track *track, const struct place *place)
{
    struct forwarder *forwarder = forwarding->relay->state;
    struct delivery *delivery = &forwarding->relay->delivery;
    struct metric metric = metric_of(track, cursor->scope);
    struct tape *tape = &forwarder->tape;
    int64_t latest = 0;
    int r;

    tape_clear(tape);
    tape->read_to = tape->idle_since = 0;
    r = samples_read(&forwarder->samples, cursor, track, tape);
    if (r < 0)
        return r;
    writing_label(&delivery->writing, "__name__", metric.name);
    put_labels(&delivery->writing, forwarding->parcel->name, &cursor->subject, place);
    for (size_t i = 0; i < tape->entries.count; i++) {
        const struct tape_entry *entry = &tape->entries.items[i];
        int64_t time = (entry->stop + MSEC / 2) / MSEC;

        if (isnan(entry->value) || time == latest)
            continue;
        writing_sample(&delivery->writing, time, entry->value * metric.scale);
        latest = time;
    }
    return delivery_end_series(delivery);
}

static int put_subject(struct forwarding *forwarding, const struct block_cursor *cursor)
{
    int64_t node = forwarding->parcel->node;
    const struct place *place = NULL;
    int r = 0;

    if (cursor->scope == SCOPE_JOB)
        place = place_of_job(&forwarding->places, node, cursor->subject.ref);
    if (cursor->scope == SCOPE_RANK)
        place = place_of_launch(&forwarding->places, node, cursor->subject.ref);
    if (cursor->scope >= SCOPE_JOB && (!place || place->hidden))
        return 0;
    for (size_t i = 0; r == 0 && i < track_count; i++) {
        if (track_has_scope(&tracks[i], cursor->scope) && block_has(cursor, tracks[i].counters[0]))
            r = put_track(forwarding, cursor, &tracks[i], place);
    }
    return r;
}

/* Threads are left out, since there is no bound to how many series they make. */
static int pack(struct relay *relay, const struct parcel *parcel)
{
    AUTO(forwarding_free) struct forwarding forwarding = {relay, parcel, {.db = relay->db}};
    struct forwarder *forwarder = relay->state;
    struct block *block = parcel->block;
    size_t sent = MIN(MAX(parcel->next_row, 1), block->rows) - 1;
    int r = 0;

    memcpy(block->realtime, parcel->times, block->rows * sizeof(*block->realtime));
    samples_choose(&forwarder->samples, block, (struct window){block->realtime[sent], INT64_MAX});
    for (enum scope scope = 0; r == 0 && scope < SCOPE_THREAD; scope++) {
        struct block_cursor cursor;

        r = block_subjects(block, scope, &cursor);
        while (r == 0 && (r = block_next(&cursor)) > 0)
            r = put_subject(&forwarding, &cursor);
    }
    return r;
}

static void release(void *state)
{
    struct forwarder *forwarder = state;

    tape_free(&forwarder->tape);
}

const struct cargo tracks_cargo = {.target = TARGET_RECEIVER,
                                   .state_size = sizeof(struct forwarder),
                                   .pack = pack,
                                   .release = release};
