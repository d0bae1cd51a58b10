/* Interpolates between a node's round trips, and bounds the error. */
#include "collector/query/timeline.h"

#include "collector/query/exact.h"
#include "collector/store/codec.h"

#include <math.h>

/* The offset as a straight line, from a mark on. */
struct line {
    const struct mark *origin;
    double slope;
};

/* How many marks are not after `monotonic`. */
static size_t marks_until(const struct timeline *timeline, int64_t monotonic)
{
    size_t low = 0, high = timeline->marks.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (timeline->marks.items[middle].monotonic <= monotonic)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static double length_of(const struct mark *a, const struct mark *b)
{
    return (double)(b->monotonic - a->monotonic);
}

static double rise_of(const struct mark *a, const struct mark *b)
{
    return (double)((long double)b->offset - (long double)a->offset);
}

static double noise_of(const struct mark *a, const struct mark *b)
{
    return (double)a->error + (double)b->error;
}

/* No rate explains the way from `a` to the next: the node slept, or a step went unseen. */
static bool jumps(const struct mark *a)
{
    return fabs(rise_of(a, a + 1)) > noise_of(a, a + 1) + CLOCK_RATE_APART * length_of(a, a + 1);
}

/* The slope over the marks from `at` on in one direction; 0 if it may be only their noise. */
static double slope_beside(const struct timeline *timeline, size_t at, bool later)
{
    const struct mark *marks = timeline->marks.items, *a = marks + at, *b = a;

    for (int i = 1; i < CLOCK_MARKS_NEAR; i++) {
        if (later && b + 1 < marks + timeline->marks.count && !jumps(b))
            b++;
        else if (!later && a > marks && !jumps(a - 1))
            a--;
    }
    return fabs(rise_of(a, b)) > noise_of(a, b) ? rise_of(a, b) / length_of(a, b) : 0;
}

/* The line that holds after so many marks, until the next. */
static struct line line_after(const struct timeline *timeline, size_t before)
{
    const struct mark *a = timeline->marks.items + (before ? before - 1 : 0);

    if (before == 0)
        return (struct line){a, slope_beside(timeline, 0, true)};
    if (before == timeline->marks.count || jumps(a))
        return (struct line){a, slope_beside(timeline, before - 1, false)};
    return (struct line){a, rise_of(a, a + 1) / length_of(a, a + 1)};
}

static inline int64_t steady_on(struct line line, int64_t monotonic)
{
    return monotonic + line.origin->offset +
           (int64_t)(line.slope * (double)(monotonic - line.origin->monotonic));
}

/*
 * What a slew may have added between the mark `at` and the next: how far the second lies from
 * where the slopes of the two stretches on each side would put it. NAN if these tell too little.
 */
static double slewed(const struct timeline *timeline, size_t at)
{
    const struct mark *a = timeline->marks.items + at;
    double length = length_of(a, a + 1), most = 0;
    int witnesses = 0;

    for (size_t i = at < 2 ? 0 : at - 2; i <= at + 2 && i + 1 < timeline->marks.count; i++) {
        const struct mark *other = timeline->marks.items + i;
        double scale = length / length_of(other, other + 1);

        if (i == at || jumps(other))
            continue;
        witnesses++;
        most = MAX(most, fabs(rise_of(a, a + 1) - scale * rise_of(other, other + 1)) +
                             scale * noise_of(other, other + 1));
    }
    return witnesses < 2 || length > (double)CLOCK_GAP_MAX ? NAN : most + noise_of(a, a + 1);
}

static double error_after(const struct timeline *timeline, size_t before, struct line line,
                          int64_t monotonic)
{
    const struct mark *a = line.origin;
    double gone = fabs((double)(monotonic - a->monotonic)), length, ends, slew;
    double beyond = (double)a->error + (CLOCK_RATE_APART + fabs(line.slope)) * gone;

    if (before == 0 || before == timeline->marks.count || gone == 0)
        return beyond;
    length = length_of(a, a + 1);
    if (jumps(a))
        return beyond + fabs(rise_of(a, a + 1)) + (double)a[1].error +
               CLOCK_RATE_APART * (length - gone);
    ends = (double)MAX(a->error, a[1].error);
    slew = slewed(timeline, before - 1);
    if (isnan(slew))
        return ends + fabs(rise_of(a, a + 1)) + CLOCK_RATE_APART * 2 * gone * (1 - gone / length);
    return ends + slew * MAX(gone, length - gone) / length + CLOCK_WANDER * length / 2;
}

int64_t shifts_total(const shifts *list, int64_t steady)
{
    size_t i = list->count;

    while (i > 0 && list->items[i - 1].at > steady)
        i--;
    return i ? list->items[i - 1].total : 0;
}

/* The sizes of the steps that may lie on either side of that time. */
static int64_t steps_near(const shifts *list, int64_t steady, int64_t error)
{
    int64_t sizes = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct shift *shift = &list->items[i];

        if (shift->since - error <= steady && steady <= shift->at + error)
            sizes += llabs(shift->total - (i ? shift[-1].total : 0));
    }
    return sizes;
}

static struct placed place_steady(const struct timeline *timeline, int64_t monotonic)
{
    size_t before = marks_until(timeline, monotonic);
    struct line line = line_after(timeline, before);
    double error = ceil(error_after(timeline, before, line, monotonic));

    return (struct placed){steady_on(line, monotonic), (int64_t)fmin(error, TRACE_TIME_MAX)};
}

struct placed timeline_place(const struct timeline *timeline, struct instant at)
{
    struct placed steady;

    if (timeline->marks.count == 0)
        return (struct placed){at.realtime, -1};
    steady = place_steady(timeline, at.monotonic);
    return (struct placed){MAX(steady.time + shifts_total(timeline->shifts, steady.time), 0),
                           steady.error + steps_near(timeline->shifts, steady.time, steady.error)};
}

/* As steady_on() for each reading, several at a time. Gives false unless all are near the mark. */
COLUMN_LOOP static bool map_near(struct mark origin, double slope, const int64_t *monotonic,
                                 int64_t *restrict times, size_t count)
{
    uint64_t first = (uint64_t)monotonic[0], reach = (uint64_t)monotonic[count - 1] - first;
    double lead = (double)(monotonic[0] - origin.monotonic), most = fabs(lead) + (double)reach;
    uint64_t signs = 0;

    if (most >= (double)EXACT_LIMIT || !(fabs(slope) * most < INT32_MAX))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t gone = (uint64_t)monotonic[i] - first;

        signs |= gone | (reach - gone);
    }
    if ((int64_t)signs < 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        double gone = lead + exact_double((uint64_t)monotonic[i] - first);
        int64_t steady = monotonic[i] + origin.offset + (int32_t)(slope * gone);

        times[i] = MAX(steady, 0);
    }
    return true;
}

/* The end of the readings from `first` on that are before `limit`, but at least one. */
static size_t readings_before(const int64_t *monotonic, size_t first, size_t count, int64_t limit)
{
    for (first++; first < count;) {
        size_t middle = (first + count) / 2;

        if (monotonic[middle] < limit)
            first = middle + 1;
        else
            count = middle;
    }
    return first;
}

void timeline_map(const struct timeline *timeline, const int64_t *monotonic, int64_t *times,
                  size_t count)
{
    const shifts *list = timeline->shifts;

    if (timeline->marks.count == 0)
        return;
    for (size_t i = 0; i < count;) {
        size_t before = marks_until(timeline, monotonic[i]);
        struct line line = line_after(timeline, before);
        size_t end =
            before == timeline->marks.count
                ? count
                : readings_before(monotonic, i, count, timeline->marks.items[before].monotonic);

        if (map_near(*line.origin, line.slope, monotonic + i, times + i, end - i))
            i = end;
        for (; i < end; i++) {
            int64_t steady = steady_on(line, monotonic[i]);

            times[i] = MAX(steady, 0);
        }
    }
    for (size_t i = 0; list->count > 0 && i < count; i++) {
        int64_t cluster = times[i] + shifts_total(list, times[i]);

        times[i] = MAX(cluster, 0);
    }
}

double timeline_drift(const struct timeline *timeline)
{
    size_t count = timeline->marks.count;

    return count < 2 ? NAN : 0 - slope_beside(timeline, count - 1, false);
}

/*
 * Near a step, a wall-clock time may be from before it or after. The reading nearer to `expected`
 * is meant, and any other within the error of that widens the bound.
 */
static struct placed steady_of(const shifts *list, struct placed wall, struct placed expected)
{
    int64_t best = wall.time - shifts_total(list, INT64_MAX), least = INT64_MAX, most = INT64_MIN;
    bool found = false;

    for (size_t i = list->count + 1; i-- > 0;) {
        int64_t steady = wall.time - (i ? list->items[i - 1].total : 0);

        if ((i > 0 && steady + wall.error < list->items[i - 1].since) ||
            (i < list->count && steady - wall.error > list->items[i].at))
            continue;
        if (!found || llabs(steady - expected.time) < llabs(best - expected.time))
            best = steady;
        found = true;
        if (llabs(steady - expected.time) <= expected.error + wall.error) {
            least = MIN(least, steady);
            most = MAX(most, steady);
        }
    }
    return (struct placed){best, wall.error + (least < most ? most - least : 0)};
}

struct mark timeline_weigh(const struct timeline *timeline, const struct clock_offset *measured)
{
    size_t count = timeline->marks.count;
    int64_t monotonic = measured->at.monotonic, usual = INT64_MAX, pull = 0;
    struct placed wall = {measured->at.realtime - measured->offset, measured->error};
    struct placed expected = {wall.time - shifts_total(timeline->shifts, INT64_MAX), 0}, steady;

    if (count > 0)
        expected = place_steady(timeline, monotonic);
    steady = steady_of(timeline->shifts, wall, expected);
    for (size_t i = count - MIN(count, CLOCK_MARKS_NEAR); i < count; i++)
        usual = MIN(usual, timeline->marks.items[i].error);
    /* A trip that was held up yields to the better ones before it, as far as its bound allows. */
    if (steady.error / CLOCK_TRIP_POOR > usual)
        pull = MAX(-steady.error, MIN(steady.error, expected.time - steady.time));
    return (struct mark){monotonic, steady.time + pull - monotonic, steady.error + llabs(pull)};
}
