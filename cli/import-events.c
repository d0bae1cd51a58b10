/* Turns a trace's events into changes of state and ends of messages, in cluster time. */
#include "cli/import-events.h"

#include "analysis/profiler.h"
#include "base/hash.h"
#include "trace/messages.h"

struct import {
    struct trace *trace;
    const struct match *match;
    struct builder *builder;
    struct timeline_file *timeline;

    struct clock_slot {
        uint32_t process; /* plus 1 */
        struct placement placement;
    } * clocks;
    struct known_region {
        uint32_t state; /* 0 until it is used */
        uint64_t hash;
    } * regions;
    struct map states_by_name;
    uint32_t *rows; /* for each thread of the trace, its place in the timeline */
    struct sorter *ends;
    uint64_t sends;

    struct timeline_thread row; /* that is being read */
    bool has_events;
    ARRAY(uint32_t) calls; /* the states of those that are open */
    uint32_t sampled;      /* the state that the last sample gave, or 0 */
    uint64_t sampled_until;
};

static void import_free(struct import *import)
{
    free(import->clocks);
    free(import->regions);
    map_free(&import->states_by_name);
    free(import->rows);
    sorter_close_p(&import->ends);
    free(import->calls.items);
}

static int64_t cluster_time(struct import *import, uint32_t process, uint64_t tick)
{
    struct clock_slot *slot = &import->clocks[process % IMPORT_PLACEMENTS_KEPT];

    if (slot->process != process + 1) {
        slot->process = process + 1;
        match_placement(import->match, process, &slot->placement);
    }
    return MIN(MAX(placement_time(&slot->placement, tick), 0), TRACE_TIME_MAX - 1);
}

static uint64_t time_of(struct import *import, uint32_t thread, uint64_t tick)
{
    int64_t time = cluster_time(import, import->trace->threads.items[thread].process, tick);

    return (uint64_t)MAX(time - (int64_t)import->timeline->summary.start, 0);
}

/* Regions of one name are one routine, as in a profile. NULL when out of memory. */
static const struct known_region *know(struct import *import, uint32_t index)
{
    const struct trace_region *region = &import->trace->regions.items[index];
    struct known_region *known = &import->regions[index];
    const struct known_region *namesake;
    struct timeline_routine *routine;

    if (known->state)
        return known;
    namesake = map_get(&import->states_by_name, (uintptr_t)region->name);
    if (namesake) {
        *known = *namesake;
        return known;
    }
    routine = array_add(&import->timeline->routines);
    if (!routine || map_put(&import->states_by_name, (uintptr_t)region->name, known) < 0)
        return NULL;
    *routine = (struct timeline_routine){region->name, region->group, region->mpi};
    known->state = (uint32_t)import->timeline->routines.count;
    known->hash = hash_text(0, region->name);
    return known;
}

/* Outside of any call, a sample stands for its period, or else until the next event. */
static int follow(struct import *import, const struct trace_event *event, uint64_t time)
{
    uint64_t *id = &import->timeline->summary.id;
    const struct known_region *known;

    import->calls.count -= event->kind == TRACE_LEAVE;
    import->sends += event->kind == TRACE_SEND;
    if (event->kind != TRACE_ENTER && (event->kind != TRACE_SAMPLE || import->calls.count > 0))
        return 0;
    known = know(import, event->kind == TRACE_ENTER
                             ? event->call.region
                             : import->trace->frames.items[event->sample.frame].region);
    if (!known || (event->kind == TRACE_ENTER && !array_add(&import->calls)))
        return -ENOMEM;
    *id ^= known->hash;
    if (event->kind == TRACE_ENTER) {
        import->calls.items[import->calls.count - 1] = known->state;
        import->sampled = 0;
    } else {
        import->sampled = known->state;
        import->sampled_until = event->sample.period ? time + event->sample.period : UINT64_MAX;
    }
    return 0;
}

/* Tracks are left out, of the id too, so that a trace is the same one after `attach`. */
static bool is_drawn(const struct trace_event *event)
{
    return event->kind != TRACE_METRIC && event->kind != TRACE_FOREIGN;
}

static int take_event(void *data, const struct trace_event *event)
{
    struct import *import = data;
    uint64_t *id = &import->timeline->summary.id, time;
    int r;

    if (!is_drawn(event))
        return 0;
    *id = hash_number(*id + event->kind, event->time);
    import->timeline->events++;
    import->has_events = true;
    time = MAX(time_of(import, event->thread, event->time), import->row.end);
    if (import->sampled && import->sampled_until <= time) {
        builder_change(import->builder, &import->row, MAX(import->sampled_until, import->row.end),
                       0);
        import->sampled = 0;
    }
    r = follow(import, event, time);
    builder_change(import->builder, &import->row, time,
                   import->calls.count ? import->calls.items[import->calls.count - 1]
                                       : import->sampled);
    return r;
}

static int add_thread(struct import *import, size_t index, struct error *err)
{
    const struct trace_thread *thread = &import->trace->threads.items[index];
    int r;

    import->row = (struct timeline_thread){
        .name = thread->name,
        .process = thread->process,
        .tid = thread->tid,
        .device = thread->kind == TRACE_DEVICE_STREAM,
    };
    import->has_events = false;
    import->sampled = 0;
    import->rows[index] = (uint32_t)import->timeline->threads.count;
    r = trace_read(import->trace, index, take_event, import, err);
    if (r < 0 || !import->has_events)
        return r;
    builder_end_changes(import->builder, &import->row);
    if (!array_add(&import->timeline->threads))
        return error_memory(err);
    import->timeline->threads.items[import->rows[index]] = import->row;
    return 0;
}

static int take_first(void *tick, const struct trace_event *event)
{
    if (!is_drawn(event))
        return 0;
    *(uint64_t *)tick = event->time;
    return -ECANCELED;
}

static int add_processes(struct import *import, struct error *err)
{
    const struct trace *trace = import->trace;

    for (uint32_t i = 0; i < trace->processes.count; i++) {
        const struct trace_process *own = &trace->processes.items[i];
        const struct match_process *matched = &import->match->processes[i];
        struct timeline_process *process = array_add(&import->timeline->processes);

        if (!process)
            return error_memory(err);
        *process = (struct timeline_process){
            .name = own->name,
            .node = matched->node ? matched->node->name : "",
            .rank = matched->rank >= 0 ? matched->rank : own->rank,
            .pid = own->pid,
        };
    }
    return 0;
}

/* Hosts may have clocks of their own, so the lowest tick need not be the earliest. */
static int find_start(struct import *import, struct error *err)
{
    const struct trace *trace = import->trace;
    int64_t start = TRACE_TIME_MAX;

    for (uint32_t i = 0; i < trace->threads.count; i++) {
        uint64_t tick = 0;
        int r = trace_read(import->trace, i, take_first, &tick, err);

        if (r < 0 && r != -ECANCELED)
            return r;
        if (r < 0)
            start = MIN(start, cluster_time(import, trace->threads.items[i].process, tick));
    }
    if (start == TRACE_TIME_MAX)
        start = cluster_time(import, 0, trace->outline.clock.offset);
    import->timeline->summary.start = (uint64_t)start;
    return 0;
}

static int compare_ends(const void *left, const void *right)
{
    const struct timeline_end *a = left, *b = right;

    return a->thread != b->thread ? ORDER(a->thread, b->thread) : ORDER(a->time, b->time);
}

static int take_message(void *data, const struct message_end *send,
                        const struct message_end *receive, struct error *err)
{
    struct import *import = data;
    struct timeline_end sent, received;
    int r;

    if (!send || !receive)
        return 0;
    sent = (struct timeline_end){
        .time = time_of(import, send->thread, send->time),
        .peer_time = time_of(import, receive->thread, receive->time),
        .bytes = send->bytes,
        .thread = import->rows[send->thread],
        .peer = import->rows[receive->thread],
        .tag = send->tag,
    };
    received = (struct timeline_end){sent.peer_time, sent.time, sent.bytes, sent.peer,
                                     sent.thread,    sent.tag,  true};
    r = sorter_add(import->ends, &sent, err);
    return r < 0 ? r : sorter_add(import->ends, &received, err);
}

static int add_messages(struct import *import, struct error *err)
{
    const struct timeline_end *end;
    const void *record = NULL;
    int r = sorter_open(sizeof(*end), compare_ends, &import->ends, err);

    if (r == 0)
        r = trace_match_messages(import->trace, take_message, import, err);
    if (r == 0)
        r = sorter_finish(import->ends, import->trace->options.progress, err);
    if (r == 0)
        r = sorter_next(import->ends, &record, err);
    for (uint32_t row = 0; r > 0 && row < import->timeline->threads.count; row++) {
        for (; (end = record) && r > 0 && end->thread == row;
             r = sorter_next(import->ends, &record, err))
            builder_message(import->builder, end);
        builder_end_messages(import->builder, &import->timeline->threads.items[row]);
    }
    return MIN(r, 0);
}

static int take_part(void *data, const struct profile *part, int rank, struct error *err)
{
    AUTO(buf_free) struct buf bytes = {0};
    int r = profile_encode(part, &bytes, err);

    if (r == 0)
        builder_part(data, rank, &bytes);
    return r;
}

int import_finish(struct builder *builder, const struct annex *annex, struct error *err)
{
    AUTO(buf_free) struct buf bytes = {0};
    int r = annex_encode(annex, &bytes);

    if (r == 0) {
        builder_annex(builder, &bytes);
        r = builder_finish(builder);
    }
    if (r == -EFBIG || r == -ERANGE)
        return error_set(err, r,
                         "the trace is too large or too long to import; cut it with 'rankmon "
                         "convert --ranks' or '--from' and '--to'");
    if (r == -ENOMEM)
        return error_memory(err);
    return r < 0 ? scratch_failure(r, err) : 0;
}

int import_build(struct trace *trace, const struct match *match, struct builder *builder,
                 struct error *err)
{
    AUTO(import_free)
    struct import import = {
        .trace = trace,
        .match = match,
        .builder = builder,
        .timeline = &builder->timeline,
        .clocks =
            calloc(MIN(trace->processes.count, IMPORT_PLACEMENTS_KEPT), sizeof(*import.clocks)),
        .regions = calloc(trace->regions.count + 1, sizeof(*import.regions)),
        .rows = calloc(trace->threads.count + 1, sizeof(*import.rows)),
    };
    int r = import.clocks && import.regions && import.rows ? 0 : error_memory(err);

    progress_step(trace->options.progress, "profiling");
    if (r == 0)
        r = profile_trace(trace, &(struct profile_request){0}, take_part, builder, err);
    if (r == 0)
        r = add_processes(&import, err);
    if (r == 0)
        r = find_start(&import, err);
    progress_step(trace->options.progress, "reading states");
    for (size_t i = 0; r == 0 && !builder->failure && i < trace->threads.count; i++)
        r = add_thread(&import, i, err);
    progress_step(trace->options.progress, "pairing messages");
    if (r == 0 && !builder->failure && import.sends > 0)
        r = add_messages(&import, err);
    return r;
}
