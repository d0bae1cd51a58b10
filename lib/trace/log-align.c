/* Moves each host's line onto the run's clock, by the round trips that the host measured. */
#include "trace/log-align.h"

#include "base/clock-notes.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/text.h"

#include <math.h>

struct measurement {
    uint64_t host;
    int64_t monotonic;
    int64_t time; /* by the run's clock */
    int64_t error;
};

typedef ARRAY(struct measurement) measurements;

static int read_file(const char *nodes, const char *name, measurements *all)
{
    AUTO_FREE char *path = text_format("%s/%s", nodes, name);
    AUTO(fclose_p) FILE *file = path ? fopen(path, "re") : NULL;
    struct clock_measurement one;

    while (file && clock_notes_next(file, &one)) {
        struct measurement *slot = array_add(all);

        if (!slot)
            return -ENOMEM;
        *slot = (struct measurement){strtoull(name, NULL, 16), one.monotonic,
                                     one.realtime - one.offset, MIN(one.error, LOG_SPAN_MAX)};
    }
    return 0;
}

static int compare(const void *left, const void *right)
{
    const struct measurement *a = left, *b = right;

    return a->host != b->host ? ORDER(a->host, b->host) : ORDER(a->monotonic, b->monotonic);
}

/* The index of the first that is not before that moment on that host. */
static size_t locate(const measurements *all, uint64_t host, int64_t monotonic)
{
    const struct measurement key = {.host = host, .monotonic = monotonic};
    size_t low = 0;

    for (size_t high = all->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (compare(&all->items[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t moved(const struct log_clock *from, const struct log_clock *to, int64_t time)
{
    return to->realtime +
           llround((double)(time - from->realtime) * to->tick_length / from->tick_length);
}

void log_rank_move(struct log_rank *rank, const struct log_clock *clock)
{
    rank->process.start = moved(&rank->clock, clock, rank->process.start);
    rank->process.end = moved(&rank->clock, clock, rank->process.end);
    rank->stop = moved(&rank->clock, clock, rank->stop);
    rank->clock = *clock;
}

/* The line goes through the last measurement before the host's ranks, and the first after them. */
static void align_rank(struct log_rank *rank, const measurements *all)
{
    struct log_clock clock = rank->clock;
    uint64_t host = hash_text(0, rank->process.host);
    size_t first = locate(all, host, 0), end = locate(all, host, INT64_MAX);
    const struct measurement *before, *after;
    double slope = 1;

    if (first == end)
        return;
    before = &all->items[MAX(locate(all, host, clock.monotonic), first + 1) - 1];
    after = &all->items[MIN(locate(all, host, clock.monotonic_end), end - 1)];
    if (after->monotonic > before->monotonic)
        slope =
            (double)(after->time - before->time) / (double)(after->monotonic - before->monotonic);
    /* Anything more is a step of the run's clock, or the measurements' own error. */
    slope = MAX(MIN(slope, 1 + CLOCK_SLEW_MAX), 1 - CLOCK_SLEW_MAX);
    clock.realtime = before->time + llround(slope * (double)(clock.monotonic - before->monotonic));
    clock.tick_length *= slope;
    clock.error = MAX(before->error, after->error);
    log_rank_move(rank, &clock);
}

void log_launch_span(struct log_launch *launch)
{
    launch->start = INT64_MAX;
    launch->end = 0;
    for (size_t i = 0; i < launch->ranks.count; i++) {
        launch->start = MIN(launch->start, launch->ranks.items[i].process.start);
        launch->end = MAX(launch->end, launch->ranks.items[i].process.end);
    }
}

static int by_start(const void *left, const void *right)
{
    return ORDER(((const struct log_launch *)left)->start,
                 ((const struct log_launch *)right)->start);
}

void log_folder_sort(struct log_folder *folder)
{
    for (size_t i = 0; i < folder->launches.count; i++)
        log_launch_span(&folder->launches.items[i]);
    array_sort(&folder->launches, by_start);
}

int log_folder_align(struct log_folder *folder, const char *nodes, struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(nodes);
    measurements all = {0};
    int r = 0;

    for (const struct dirent *entry; r == 0 && entries && (entry = readdir(entries));) {
        if (text_equal(strchrnul(entry->d_name, '.'), CLOCK_NOTES_SUFFIX))
            r = read_file(nodes, entry->d_name, &all);
    }
    array_sort(&all, compare);
    for (size_t i = 0; r == 0 && i < folder->launches.count; i++) {
        for (size_t k = 0; k < folder->launches.items[i].ranks.count; k++)
            align_rank(&folder->launches.items[i].ranks.items[k], &all);
    }
    log_folder_sort(folder);
    free(all.items);
    return r < 0 ? error_memory(err) : 0;
}
