/* Reads the summaries and notes of a log folder. */
#include "trace/assemble.h"

#include "base/fs.h"
#include "base/text.h"
#include "trace/log-launches.h"
#include "trace/log-stacks.h"

#include <limits.h>

struct scan {
    const char *path;
    struct log_folder *folder;
    log_sightings sightings;
    bool out_of_memory;
};

/* A note's warning is the two texts with its subject between them. */
static const struct {
    const char *kind;
    const char *before;
    const char *after;
} notes[] = {
    {LOG_NOTE_OTHER_MPI, "the job's MPI (",
     ") is not traced: only Open MPI and MPICH are; build the program with one to see its calls"},
    {LOG_NOTE_NO_BACK_END, "MPI calls are not traced, because ",
     " could not be loaded; install that MPI's development files and build rankmon again"},
    {LOG_NOTE_NO_CHECKER, "MPI calls are not checked, because ",
     " could not be loaded; install rankmon again, with that MPI's development package"},
    {LOG_NOTE_BAD_SETTING, "",
     " was not understood, so its default was used; see rankmon-agent(7)"},
    {LOG_NOTE_TOO_MANY, "there were too many ",
     " to trace them all; rankmon-agent(7) gives the limits"},
    {LOG_NOTE_THROTTLED, "tiny routines that ",
     " calls very often were throttled, so the trace lacks their later calls; --throttle off keeps "
     "them"},
    {LOG_NOTE_NO_NAMES, "patterns were not applied to instrumented functions, because ",
     " could not be loaded; install libdw on every node"},
    {LOG_NOTE_NO_LOG, "a rank of ",
     " is not traced, because its log could not be made; check the free space and 'ulimit -f'"},
    {LOG_NOTE_BAD_SIZE, "",
     " was traced up to the default size, because " AGENT_SIZE_VARIABLE
     " is not a size; write it as in 500M or 2G"},
};

static void warn_of(struct scan *scan, const char *before, const char *subject, const char *after)
{
    char safe[4 * NAME_MAX + 1];
    char *text = text_format("%s%s%s", before, text_printable(safe, sizeof(safe), subject), after);
    char **slot = text ? array_add(&scan->folder->warnings) : NULL;

    if (slot)
        *slot = text;
    else
        free(text);
    scan->out_of_memory |= !slot;
}

static void read_note(struct scan *scan, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        const char *rest = text_after(name, notes[i].kind);

        if (rest && *rest == '.') {
            warn_of(scan, notes[i].before, rest + 1, notes[i].after);
            return;
        }
    }
    warn_of(scan, "the agent left a note that this version does not know: ", name, "");
}

static bool has_sound_clock(const struct sighting *sighting)
{
    const struct log_identity *identity = &sighting->identity;
    double length;

    if (sighting->latest.ticks <= identity->first.ticks)
        return false;
    length = tick_length(&identity->first, &sighting->latest);
    return length > TICK_LENGTH_MIN && length < TICK_LENGTH_MAX;
}

static void take_ending(struct sighting *sighting, const struct log_ending *ending)
{
    struct log_rank *rank = &sighting->rank;
    /* A process that went on after an exec saw it fail. */
    bool known = ending->kind != LOG_ENDING_UNKNOWN && ending->kind < LOG_ENDING_KIND_END &&
                 (ending->kind != LOG_ENDING_EXEC || ending->ticks >= sighting->last_call);

    rank->process.ending = assemble_ending(known ? ending->kind : LOG_ENDING_UNKNOWN, ending->code,
                                           sighting->identity.size > 0 && !rank->finalized);
    if (!known)
        return;
    sighting->seen = MAX(sighting->seen, ending->ticks);
    rank->cpu_time = MAX(rank->cpu_time, ending->cpu_time);
    /* The call that it died in has not been counted. */
    if (rank->in_call && !rank->finalized)
        sighting->mpi_ticks += sighting->seen - sighting->last_call;
}

static struct sighting reduce(const struct log_summary *summary)
{
    struct sighting sighting = {
        .identity = summary->identity,
        .latest = summary->latest[summary->latest_index],
        .stop = summary->stop_ticks,
        .rank = {.cpu_time = MAX(summary->cpu_time, -1),
                 .capped = summary->stop == LOG_STOP_CAP,
                 .disk_full = summary->stop == LOG_STOP_DISK,
                 .log_error = (int)summary->stop_error,
                 .finalized = summary->finalized,
                 .threads = summary->threads},
    };

    for (size_t i = 0; i < LOG_TOTALS_COUNT; i++) {
        const struct log_totals *totals = &summary->totals[i];

        sighting.rank.calls += totals->calls;
        sighting.rank.in_call |= totals->entered > totals->returned;
        sighting.mpi_ticks += totals->mpi_ticks;
        sighting.last_call = MAX(sighting.last_call, MAX(totals->entered, totals->returned));
    }
    sighting.seen = MAX(MAX(sighting.latest.ticks, sighting.stop), sighting.last_call);
    take_ending(&sighting, &summary->ending);
    return sighting;
}

static void check_events(struct scan *scan, const struct sighting *sighting)
{
    const struct log_rank *rank = &sighting->rank;
    char number[16];

    for (uint32_t i = 0; i < rank->threads; i++) {
        AUTO(log_reader_close_p) struct log_reader *reader = NULL;
        int r = log_reader_open(rank->stem, i, &reader);

        if (r < 0 ? r == -ENOENT && rank->disk_full : !log_reader_is_cut(reader))
            continue;
        snprintf(number, sizeof(number), "%d", sighting->identity.rank);
        warn_of(scan, "a log of rank ", number,
                " is damaged, so the trace lacks some of its events");
        return;
    }
}

static void read_rank(struct scan *scan, const char *name, size_t stem_length)
{
    AUTO_FREE char *stem = text_format("%s/%.*s", scan->path, (int)stem_length, name);
    struct log_summary summary;
    struct sighting sighting;
    struct sighting *slot;
    int r = stem ? log_read_summary(stem, &summary) : -ENOMEM;

    if (r == 0)
        sighting = reduce(&summary);
    if (r == 0 && summary.ending.kind == LOG_ENDING_UNKNOWN) {
        uint64_t sampled = log_stacks_last_ticks(stem, &summary);

        sighting.seen = MAX(sighting.seen, sampled);
    }
    if (r != 0 || !has_sound_clock(&sighting)) {
        scan->folder->newer |= r == -EPROTONOSUPPORT;
        warn_of(scan, "the log ", name,
                r == -EPROTONOSUPPORT
                    ? " has a newer format, so its rank is left out; upgrade rankmon"
                    : " is damaged or cannot be read, so its rank is left out");
        return;
    }
    slot = array_add(&scan->sightings);
    scan->out_of_memory |= !slot;
    if (!slot)
        return;
    *slot = sighting;
    slot->rank.stem = TAKE(stem);
    check_events(scan, slot);
}

static int read_names(struct scan *scan, struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(scan->path);

    if (!entries)
        return error_system(err, errno, "cannot read the agent's logs in %s", scan->path);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *note = text_after(entry->d_name, LOG_NOTE_PREFIX);
        const char *ending = strrchr(entry->d_name, '.');

        if (note)
            read_note(scan, note);
        else if (ending && text_equal(ending, LOG_SUMMARY_SUFFIX))
            read_rank(scan, entry->d_name, (size_t)(ending - entry->d_name));
    }
    return 0;
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void scan_free(struct scan *scan)
{
    for (size_t i = 0; i < scan->sightings.count; i++)
        free(scan->sightings.items[i].rank.stem);
    free(scan->sightings.items);
    log_folder_free(scan->folder);
}

int log_folder_scan(const char *path, struct log_folder **folder, struct error *err)
{
    AUTO(scan_free) struct scan scan = {.path = path, .folder = calloc(1, sizeof(**folder))};
    int r = scan.folder ? read_names(&scan, err) : error_memory(err);

    if (r < 0)
        return r;
    if (scan.out_of_memory || log_launches_make(&scan.sightings, scan.folder) < 0)
        return error_memory(err);
    array_sort(&scan.folder->warnings, compare_texts);
    *folder = TAKE(scan.folder);
    return 0;
}

static void rank_free(struct log_rank *rank)
{
    for (size_t i = 0; i < rank->marks.count; i++)
        free(rank->marks.items[i].text);
    free(rank->marks.items);
    free(rank->stem);
}

void log_folder_free(struct log_folder *folder)
{
    if (!folder)
        return;
    for (size_t i = 0; i < folder->launches.count; i++) {
        struct log_launch *launch = &folder->launches.items[i];

        for (size_t k = 0; k < launch->ranks.count; k++)
            rank_free(&launch->ranks.items[k]);
        for (size_t k = 0; k < launch->steps.count; k++)
            free(launch->steps.items[k].items);
        free(launch->ranks.items);
        free(launch->steps.items);
    }
    for (size_t i = 0; i < folder->warnings.count; i++)
        free(folder->warnings.items[i]);
    free(folder->launches.items);
    free(folder->warnings.items);
    free(folder);
}

void log_rank_extend(struct log_launch *launch, struct log_rank *rank, int64_t time)
{
    if (rank->cpu_time >= 0 || time <= rank->process.end)
        return;
    if (rank->in_call)
        rank->mpi_time += time - rank->process.end;
    rank->process.end = time;
    launch->end = MAX(launch->end, time);
}
