/* Computes levels, rates and shares. */
#include "collector/query/samples.h"

#include "collector/query/exact.h"

void extent_add(struct extent *extent, const struct extent *more)
{
    extent->samples += more->samples;
    extent->first = extent->interval ? MIN(extent->first, more->first) : more->first;
    extent->last = MAX(extent->last, more->last);
    extent->interval = MAX(extent->interval, more->interval);
}

/* Where the row's interval starts: at the tick before, unless the clock was stepped since. */
static int64_t start_of(const struct block *block, size_t row)
{
    int64_t length = block->monotonic[row] - block->monotonic[row - 1];
    int64_t start = MAX(block->realtime[row] - length, 0);
    int64_t before = block->realtime[row - 1];

    return llabs(start - before) <= length / 2 ? before : start;
}

/* Whether cluster time keeps pace with the node's, so that start_of() is always the row before. */
COLUMN_LOOP static bool keeps_pace(const struct block *block)
{
    uint64_t signs = 0;

    for (size_t row = 1, rows = block->rows; row < rows; row++) {
        uint64_t length = (uint64_t)(block->monotonic[row] - block->monotonic[row - 1]);
        uint64_t slip = (uint64_t)(block->realtime[row] - block->realtime[row - 1]) - length;

        signs |= (length - 1) | (length / 2 + slip) | (length / 2 - slip);
    }
    return (int64_t)signs >= 0;
}

void samples_choose(struct samples *samples, struct block *block, struct window window)
{
    struct extent extent = {.first = INT64_MAX, .interval = block->interval};
    size_t first = 1, end = block->rows;

    while (first < end && !samples_hold(block, first, window))
        first++;
    while (first < end && !samples_hold(block, end - 1, window))
        end--;
    samples->unbroken = first < end && keeps_pace(block);
    if (samples->unbroken)
        extent = (struct extent){end - first, block->realtime[first - 1], block->realtime[end - 1],
                                 block->interval};
    for (size_t row = first; !samples->unbroken && row < end; row++) {
        if (!samples_hold(block, row, window))
            continue;
        extent.samples++;
        extent.first = MIN(extent.first, start_of(block, row));
        extent.last = MAX(extent.last, block->realtime[row]);
    }
    samples->block = block;
    samples->extent = extent;
    samples->window = window;
    samples->first_row = first;
    samples->end_row = end;
}

struct fraction {
    double dividend;
    double divisor; /* nanoseconds, for a rate */
};

/* From the first of the track's counters, the sum of them all, and the interval's length. */
static struct fraction fraction_of(enum track_kind kind, double first, double sum, int64_t length)
{
    switch (kind) {
    case TRACK_RATE:
        return (struct fraction){sum, (double)length};
    case TRACK_SHARE:
        return (struct fraction){first, sum};
    case TRACK_RATIO:
        return (struct fraction){first, sum - first};
    case TRACK_PACED:
        return (struct fraction){first, (sum - first) * USEC};
    default:
        return (struct fraction){sum, 1};
    }
}

/* Gives false if a counter has no value in the row. */
static inline __attribute__((always_inline)) bool fraction_at(const struct samples *samples,
                                                              enum track_kind kind, size_t counters,
                                                              size_t row, struct fraction *parts)
{
    const int64_t *monotonic = samples->block->monotonic;
    double first = (double)samples->columns[0][row], sum = first;

    if (samples->columns[0][row] == NO_VALUE)
        return false;
    for (size_t i = 1; i < counters; i++) {
        if (samples->columns[i][row] == NO_VALUE)
            return false;
        sum += (double)samples->columns[i][row];
    }
    *parts = fraction_of(kind, first, sum, monotonic[row] - monotonic[row - 1]);
    return true;
}

/*
 * Appends the rates of one counter in the unbroken rows after `row`, several at a time, and adds
 * their rises to `*integral`. Gives false if one is missing or too large for that.
 */
COLUMN_LOOP static bool add_plain_rates(const struct samples *samples, size_t row, double scale,
                                        struct tape *tape, double *integral)
{
    const int64_t *monotonic = samples->block->monotonic + row;
    const int64_t *times = samples->block->realtime + row, *rises = samples->columns[0] + row;
    struct tape_entry *restrict next = tape_end(tape);
    size_t count = samples->end_row - row - 1;
    uint64_t any = 0, sum = 0;

    for (size_t i = 0; i < count; i++) {
        double length = exact_double((uint64_t)(monotonic[i + 1] - monotonic[i]));

        next[i].stop = times[i + 1];
        next[i].value = scale * exact_double((uint64_t)rises[i + 1]) / length;
        any |= (uint64_t)rises[i + 1];
        sum += (uint64_t)rises[i + 1];
    }
    if ((any | sum | (uint64_t)(monotonic[count] - monotonic[0])) >= EXACT_LIMIT / 2)
        return false;
    tape_extend(tape, next + count);
    *integral += (double)sum;
    return true;
}

/* It is inlined for each kind, so that its inner loop has no choices left to make. */
static inline __attribute__((always_inline)) int add_rows(const struct samples *samples,
                                                          const struct track *track,
                                                          enum track_kind kind, size_t counters,
                                                          struct tape *tape)
{
    bool is_rate = samples_are_rates(kind), tried = false;
    double scale = is_rate ? track->scale * SEC : track->scale, integral = 0;
    const struct block *block = samples->block;
    const int64_t *times = block->realtime;
    int r = 0;

    for (size_t row = samples->first_row, end = samples->end_row; r == 0 && row < end; row++) {
        int64_t start = start_of(block, row);
        struct tape_entry *next;
        struct fraction parts;
        double value;

        if (!samples_hold(block, row, samples->window) ||
            !fraction_at(samples, kind, counters, row, &parts))
            continue;
        value = parts.divisor == 0 ? NAN : scale * parts.dividend / parts.divisor;
        if (!tape_add(tape, &start, times[row], value))
            continue;
        integral += is_rate ? parts.dividend : value * (double)(times[row] - start);
        if (kind == TRACK_RATIO)
            r = tape_add_detail(
                tape, &(struct piece){.weight = parts.divisor, .least = value, .most = value});
        if (kind == TRACK_RATIO || !samples->unbroken)
            continue;
        if (kind == TRACK_RATE && counters == 1 && !tried) {
            tried = true;
            if (add_plain_rates(samples, row, scale, tape, &integral))
                break;
        }
        /* The values that follow this one without a gap need none of tape_add()'s care. */
        for (next = tape_end(tape);
             row + 1 < end && fraction_at(samples, kind, counters, row + 1, &parts) &&
             (kind == TRACK_RATE || parts.divisor != 0);
             row++) {
            value = scale * parts.dividend / parts.divisor;
            *next++ = (struct tape_entry){times[row + 1], value};
            integral += is_rate ? parts.dividend : value * (double)(times[row + 1] - times[row]);
        }
        tape_extend(tape, next);
    }
    tape->integral += is_rate ? integral * track->scale : integral / SEC;
    return r;
}

int samples_read(struct samples *samples, const struct block_cursor *cursor,
                 const struct track *track, struct tape *tape)
{
    size_t counters = track_counter_count(track);
    int r = tape_reserve(tape, samples->extent.samples);

    for (size_t i = 0; r == 0 && i < counters; i++)
        r = block_values(samples->block, cursor, track->counters[i], track->kind == TRACK_LEVEL,
                         samples->columns[i]);
    if (r < 0)
        return r;
    if (track->kind == TRACK_LEVEL && counters == 1)
        return add_rows(samples, track, TRACK_LEVEL, 1, tape);
    if (track->kind == TRACK_RATE && counters == 1)
        return add_rows(samples, track, TRACK_RATE, 1, tape);
    if (track->kind == TRACK_SHARE)
        return add_rows(samples, track, TRACK_SHARE, counters, tape);
    return add_rows(samples, track, track->kind, counters, tape);
}
