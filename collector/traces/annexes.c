/* Reads the annexes of a job's traces, and finds each its launch in the input of a report. */
#include "collector/traces/annexes.h"

#include "base/hash.h"
#include "collector/traces/shelf.h"

#include <fcntl.h>
#include <signal.h>

int annex_read(const struct timeline_file *timeline, struct annex *annex)
{
    AUTO(buf_free) struct buf bytes = {0};
    int r;

    if (timeline->annex.size == 0)
        return 0;
    r = timeline_read_part(timeline, &timeline->annex, &bytes);
    return r < 0 ? r : annex_decode(bytes.data, bytes.size, annex);
}

struct joining {
    struct report_input *input;
    struct map nodes;  /* from a name's hash to its place among the input's, from 1 */
    struct map owners; /* from a launch's number to the key of the lives that it has */
    struct map placed; /* and from that key to the launch's number plus 1 */
};

static void joining_free(struct joining *joining)
{
    map_free(&joining->nodes);
    map_free(&joining->owners);
    map_free(&joining->placed);
}

static int put_number(struct map *map, uint64_t key, uintptr_t number)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): these maps hold numbers */
    return map_put(map, key, (void *)number);
}

/* Its place among the input's nodes, or a negative errno. */
static int64_t node_named(struct joining *joining, const char *name)
{
    struct report_input *input = joining->input;
    uintptr_t place;

    for (size_t i = joining->nodes.count; i < input->nodes.count; i++) {
        if (put_number(&joining->nodes, hash_text(0, input->nodes.items[i].name), i + 1) < 0)
            return -ENOMEM;
    }
    place = (uintptr_t)map_get(&joining->nodes, hash_text(0, name));
    if (place)
        return (int64_t)place - 1;
    return input_add_node(input, name) ? (int64_t)input->nodes.count - 1 : -ENOMEM;
}

static struct input_launch *find_launch(const struct report_input *input, int64_t number)
{
    for (size_t i = 0; i < input->launches.count; i++) {
        if (input->launches.items[i].number == number)
            return &input->launches.items[i];
    }
    return NULL;
}

/*
 * A launch that was too short to be sampled is imported under any that ran then, or under none. It
 * gets one of its own here. NULL when out of memory.
 */
static struct input_launch *launch_of_lives(struct joining *joining, const struct annex *annex,
                                            struct input_launch *named)
{
    struct report_input *input = joining->input;
    const struct rank_life *first = annex->lives.items;
    uint64_t key = hash_number((uint64_t)first->start, (uint64_t)first->pid) | 1;
    struct input_launch *launch =
        find_launch(input, (int64_t)(uintptr_t)map_get(&joining->placed, key) - 1);
    int number = 0;

    if (launch)
        return launch;
    if (named && !map_get(&joining->owners, (uint64_t)named->number) &&
        first->start <= named->end + input->interval &&
        first->end >= named->start - input->interval) {
        launch = named;
    } else {
        if (input->launches.count > 0)
            number = input->launches.items[input->launches.count - 1].number + 1;
        launch = array_add(&input->launches);
        if (!launch)
            return NULL;
        *launch =
            (struct input_launch){number, .start = first->start, .end = first->end, .ended = true};
        for (size_t i = 0; i < annex->lives.count; i++) {
            launch->start = MIN(launch->start, annex->lives.items[i].start);
            launch->end = MAX(launch->end, annex->lives.items[i].end);
        }
        text_copy(launch->name, sizeof(launch->name), first->name);
        launch_cut(launch, MAX(input->interval, MSEC), 1);
    }
    if (put_number(&joining->owners, (uint64_t)launch->number, key) < 0 ||
        put_number(&joining->placed, key, (uintptr_t)launch->number + 1) < 0)
        return NULL;
    return launch;
}

static int by_rank(const void *a, const void *b)
{
    return ORDER(((const struct input_rank *)a)->rank, ((const struct input_rank *)b)->rank);
}

static int add_unsampled(struct joining *joining, const struct annex *annex,
                         struct input_launch *launch)
{
    const size_t sampled = launch->ranks.count;

    for (size_t i = 0, at = 0; i < annex->lives.count; i++) {
        const struct rank_life *life = &annex->lives.items[i];
        struct input_rank *rank;
        int64_t node;

        while (at < sampled && launch->ranks.items[at].rank < life->rank)
            at++;
        if (at < sampled && launch->ranks.items[at].rank == life->rank)
            continue;
        node = node_named(joining, life->node);
        rank = node < 0 ? NULL : input_add_rank(launch, life->rank, (size_t)node);
        if (!rank)
            return -ENOMEM;
        rank->pid = life->pid;
        rank->start = life->start;
        rank->end = life->end;
        rank->ended = true;
        text_copy(rank->name, sizeof(rank->name), life->name);
    }
    array_sort(&launch->ranks, by_rank);
    launch->size = MAX(launch->size, (uint32_t)launch->ranks.count);
    return 0;
}

static void take_life(struct rank_trace *trace, const struct rank_life *life)
{
    size_t size = sizeof(trace->ending);

    if (life->exact) {
        trace->start = life->start;
        trace->end = life->end;
        trace->mpi = (double)life->mpi / SEC;
        trace->cpu = (double)life->cpu / SEC;
    }
    trace->ending_known = life->ending != ENDING_UNKNOWN;
    if (life->ending == ENDING_VANISHED)
        trace->signal = SIGKILL;
    if (life->ending == ENDING_SIGNAL)
        trace_set_signal(trace, life->code);
    else if (life->ending == ENDING_VANISHED)
        snprintf(trace->ending, size, "vanished, as after SIGKILL");
    else if (life->ending == ENDING_ABORT)
        snprintf(trace->ending, size, "called MPI_Abort with code %d", life->code);
    else if (life->ending == ENDING_EXIT)
        snprintf(trace->ending, size, "exited with status %d%s", life->code,
                 life->code == 0 ? " without MPI_Finalize" : "");
}

static int take_waits(const struct annex *annex, const struct rank_waits *waits,
                      const struct input_launch *launch, struct input_rank *rank)
{
    int64_t length = annex->bin * ANNEX_BINS;
    float **series = &rank->series[RANK_CAUSED];
    int r = 0;

    text_copy(rank->trace.call, sizeof(rank->trace.call), waits->call);
    /* Another tool's trace may be of only a part of the run. */
    if (!rank->trace.end && !rank->series[RANK_MPI] &&
        (double)length >= WAIT_TRACE_COVERS * (double)(rank->end - rank->start)) {
        rank->trace.start = rank->start;
        rank->trace.end = rank->end;
        rank->trace.mpi = (double)waits->mpi / SEC;
    }
    if (!waits->bins && waits->caused > 0)
        return series_spread(series, launch, annex->start, annex->start + length,
                             (double)waits->caused / SEC);
    for (int i = 0; r == 0 && waits->bins && i < ANNEX_BINS; i++)
        r = series_spread(series, launch, annex->start + i * annex->bin,
                          annex->start + (i + 1) * annex->bin, (double)waits->bins[i] / SEC);
    return r;
}

/* What a later import of the same launch knows replaces what an earlier one did. */
static int take_annex(struct joining *joining, struct annex *annex, int64_t number)
{
    struct input_launch *launch = find_launch(joining->input, number);
    int r = 0;

    if (annex->lives.count > 0) {
        launch = launch_of_lives(joining, annex, launch);
        r = launch ? add_unsampled(joining, annex, launch) : -ENOMEM;
    }
    if (r < 0 || !launch)
        return r;
    for (size_t i = 0; i < annex->lives.count; i++)
        take_life(&launch_find_rank(launch, annex->lives.items[i].rank)->trace,
                  &annex->lives.items[i]);
    for (size_t i = 0; annex->waits.count > 0 && i < launch->ranks.count; i++)
        free(TAKE(launch->ranks.items[i].series[RANK_CAUSED]));
    for (size_t i = 0; r == 0 && i < annex->waits.count; i++) {
        struct input_rank *rank = launch_find_rank(launch, annex->waits.items[i].rank);

        if (rank)
            r = take_waits(annex, &annex->waits.items[i], launch, rank);
    }
    launch->traced |= annex->waits.count > 0;
    if (annex->findings) {
        launch->checked = true;
        json_decref(launch->imported);
        launch->imported = TAKE(annex->findings);
    }
    return r;
}

static int take_file(struct joining *joining, struct db *db, const struct shelved *file)
{
    AUTO(timeline_close) struct timeline_file timeline = NO_TIMELINE;
    AUTO(annex_free) struct annex annex = {0};
    int r = shelf_read(db->store, file, &timeline);

    if (r == 0 && timeline.annex.size > 0)
        r = shelf_verify(db, &timeline);
    if (r == 0)
        r = annex_read(&timeline, &annex);
    if (r == 0)
        r = take_annex(joining, &annex, (int64_t)timeline.summary.launch - 1);
    return r == -ENOMEM ? r : 0;
}

int traces_add_to_report(struct db *db, int64_t job, struct report_input *input)
{
    AUTO(joining_free) struct joining joining = {.input = input};
    AUTO(shelf_list_free) struct shelf_list list = {0};
    AUTO_ROWS sqlite3_stmt *row =
        db_select(db, "SELECT uid, key FROM jobs WHERE id = ?1", DB_INT(job));
    int r;

    if (!db_next(db, row))
        return 0;
    r = shelf_list(db->store, &(uid_t){(uid_t)row_number(row, 0)}, row_text(row, 1), &list);
    for (size_t i = 0; r == 0 && i < list.files.count && db_goes_on(db); i++) {
        if (list.files.items[i].whole)
            r = take_file(&joining, db, &list.files.items[i]);
    }
    return r == -ENOMEM ? r : 0;
}
