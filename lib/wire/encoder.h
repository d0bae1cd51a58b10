/*
 * Turns a daemon's samples into DATA frames.
 *
 * In each tick: encoder_put() for every value and encoder_record() for anything else, then
 * encoder_tick(). At any time between ticks: encoder_frame(). The first tick is only the base of
 * the second. Once its buffers have grown to fit the node, the encoder allocates nothing.
 */
#pragma once

#include "wire/frame.h"
#include "wire/record.h"

struct encoder;

/* How far a series has come. All zeros at first. */
struct column_state {
    uint64_t chunk; /* the one in which `index` holds */
    uint32_t index;
    uint64_t tick; /* the one in which it had `value` */
    int64_t value;
};

/* One series of integers. Its owner sets the first two fields, and may move or drop it freely. */
struct column {
    enum counter counter;
    struct subject subject;
    struct column_state state;
};

/* NULL when out of memory. */
struct encoder *encoder_new(int64_t interval);
void encoder_free(struct encoder *encoder);
DEFINE_AUTO(struct encoder *, encoder_free)

/*
 * The column's value in this tick; a column without one has a gap. Gives false if the chunk has
 * no room for another column.
 */
bool encoder_put(struct encoder *encoder, struct column *column, int64_t value);

/*
 * Says what the column's value was in the previous tick, so that a counter that is put for the
 * first time, or after a pause, has a rate at once. A new task's is 0.
 */
void encoder_seed(const struct encoder *encoder, struct column *column, int64_t value);

/* The same two, for many series of one subject, whose states then share a few cache lines. */
bool encoder_put_state(struct encoder *encoder, enum counter counter, const struct subject *subject,
                       struct column_state *state, int64_t value);
void encoder_seed_state(const struct encoder *encoder, struct column_state *state, int64_t value);

/* Adds any record but those of the types CHUNK, COLUMN and TICK. */
void encoder_record(struct encoder *encoder, const struct record *record);

/* Ends the tick. Its clocks are kept to the microsecond. */
void encoder_tick(struct encoder *encoder, struct instant at);

/* Counts the chunks from 1. When it changes, all that still holds must be stated again. */
uint64_t encoder_chunk(const struct encoder *encoder);

/* Whether the chunk or frame is so large that the frame must be taken before the next tick. */
bool encoder_urgent(const struct encoder *encoder);

/*
 * Appends a frame with all since the last one to `out`. It ends the chunk if that is due or
 * `last` is set. Gives 1, 0 if there was nothing to send, or -ENOMEM, which loses the frame and
 * starts a new chunk.
 */
int encoder_frame(struct encoder *encoder, bool last, struct buf *out, struct frame_id *id);
