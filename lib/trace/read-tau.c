/* Reads the records of TAU's binary traces. */
#include "trace/read-tau.h"

#include "base/text.h"
#include "trace/spool.h"

#include <inttypes.h>
#include <zlib.h>

#define EVENT_INIT 60000
#define INIT_PARAMETER 3
#define RECORD_SIZE_MAX 32
#define COMMS 64 /* that a message's six bits can name */

DEFINE_AUTO(gzFile, gzclose)

struct layout {
    size_t size; /* 24, or 32 with a 64-bit event number and padding */
    bool big_endian;
};

struct record {
    uint64_t event;
    uint16_t node;
    uint16_t thread;
    int64_t parameter;
    uint64_t time;
};

static uint64_t take(const uint8_t *at, size_t size, bool big_endian)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | at[big_endian ? i : size - 1 - i];
    return value;
}

static struct record decode(const uint8_t *bytes, struct layout layout)
{
    size_t id_size = layout.size == RECORD_SIZE_MAX ? 8 : 4;
    const uint8_t *words = bytes + layout.size - 16;
    bool big = layout.big_endian;

    return (struct record){take(bytes, id_size, big), take(bytes + id_size, 2, big),
                           take(bytes + id_size + 2, 2, big), (int64_t)take(words, 8, big),
                           take(words + 8, 8, big)};
}

/* There is no header, but the first record is always the same. The size is 0 if none fits. */
static struct layout layout_of(const void *head, size_t size)
{
    static const struct layout layouts[] = {{24, false}, {24, true}, {32, false}, {32, true}};

    for (size_t i = 0; i < COUNT_OF(layouts) && size >= layouts[i].size; i++) {
        struct record first = decode(head, layouts[i]);

        /* A merged trace has its events renumbered. */
        if (first.parameter == INIT_PARAMETER && first.event > 0 && first.event <= EVENT_INIT &&
            first.time > UINT32_MAX * (uint64_t)(first.event != EVENT_INIT))
            return layouts[i];
    }
    return (struct layout){0};
}

static bool detect(const char *head, size_t size)
{
    return layout_of(head, size).size > 0;
}

static uint32_t thread_of(struct tau *tau, uint32_t file, const struct record *record)
{
    uint32_t key = (uint32_t)record->node << 16 | record->thread;
    uint32_t thread = index_get(&tau->threads, key);
    uint32_t process;
    char name[32];

    if (thread != TRACE_NONE)
        return thread;
    process = index_get(&tau->processes, record->node);
    if (process == TRACE_NONE) {
        process = trace_add_process(tau->trace,
                                    (struct trace_process){.rank = record->node, .file = file});
        trace_remember(tau->trace, &tau->processes, record->node, process);
    }
    snprintf(name, sizeof(name), "thread %u", record->thread);
    thread = spool_thread(tau->trace, file, (struct trace_thread){name, process});
    trace_remember(tau->trace, &tau->threads, key, thread);
    return thread;
}

static struct trace_message message_of(struct tau *tau, uint64_t bits)
{
    unsigned number = (bits >> 42) % COMMS;
    struct trace_message message = {
        .request = TRACE_NO_REQUEST,
        .bytes = (bits & 0xffff) | (bits >> 32 & 0x3ff) << 16,
        .comm = index_get(&tau->comms, number),
        .peer = (int)((bits >> 24 & 0xff) | (bits >> 56) << 8),
        .tag = (bits >> 16 & 0xff) | (bits >> 48 & 0xff) << 8,
    };
    char name[32];

    if (message.comm == TRACE_NONE) {
        snprintf(name, sizeof(name), "communicator %u", number);
        message.comm = trace_add_comm(tau->trace, (struct trace_comm){name});
        trace_remember(tau->trace, &tau->comms, number, message.comm);
    }
    trace_add_peer(tau->trace, message.peer);
    return message;
}

static int add_record(struct tau *tau, uint32_t thread, const struct record *record,
                      const struct meaning *meaning, struct error *err)
{
    struct trace *trace = tau->trace;
    struct trace_process *process = &trace->processes.items[trace->threads.items[thread].process];
    struct trace_event event = {record->time};

    /* TAU may enter its own root before it starts to trace, and yet records the leave. */
    if (meaning->is_root && record->parameter > 0)
        trace_remember(trace, &tau->rooted, thread, thread);
    else if (meaning->is_root && !map_get(&tau->rooted, thread))
        return 0;
    if (meaning->kind == CALL && (record->parameter == 1 || record->parameter == -1)) {
        event = trace_call_event(record->parameter > 0 ? TRACE_ENTER : TRACE_LEAVE, record->time,
                                 meaning->index);
    } else if (meaning->kind == VALUE) {
        event.kind = TRACE_METRIC;
        event.metric = (struct trace_value){meaning->index, (double)record->parameter,
                                            (uint64_t)record->parameter};
    } else if (meaning->kind == SEND || meaning->kind == RECEIVE) {
        event.kind = meaning->kind == SEND ? TRACE_SEND : TRACE_RECEIVE;
        event.message = message_of(tau, (uint64_t)record->parameter);
    } else {
        if (meaning->kind == HOST)
            process->host = (struct outline_host){meaning->host, true};
        if (meaning->kind == PID)
            process->pid = (pid_t)meaning->index;
        trace->repairs.undefined += meaning->kind == CALL;
        return 0;
    }
    event.thread = thread;
    return spool_append(trace, &event, err);
}

/* A rank that died before its last records still has its host and pid in its own definitions. */
static int add_facts(struct tau *tau, uint32_t thread, struct error *err)
{
    int r = 0;

    for (size_t i = 0; r == 0 && i < tau->meanings.count; i++) {
        if (tau->meanings.items[i].kind == HOST || tau->meanings.items[i].kind == PID)
            r = add_record(tau, thread, &(struct record){0}, &tau->meanings.items[i], err);
    }
    return r;
}

static int read_file(struct tau *tau, uint32_t file, struct error *err)
{
    struct trace *trace = tau->trace;
    const char *path = trace->files.items[file].path;
    AUTO(gzclose_p) gzFile stream = gzopen(path, "rbe");
    uint8_t bytes[RECORD_SIZE_MAX];
    int size = stream ? gzread(stream, bytes, sizeof(bytes)) : -1;
    struct layout layout = layout_of(bytes, MAX(size, 0));
    uint64_t count = 0;
    bool closed = false;
    int r;

    if (layout.size == 0 && size >= 0 && size < RECORD_SIZE_MAX && trace->files.count > 1) {
        trace_warn(trace, "%s is cut off in its first record, and is left out", path);
        return 0;
    }
    if (layout.size == 0)
        return error_set(err, EBADMSG,
                         "%s, record 1: not the start of a TAU trace; copy or record it again",
                         path);
    r = tau_find_definitions(tau, path, decode(bytes, layout).node, err);
    if (r == -ENOENT && trace->files.count > 1) {
        trace_warn(trace, "%s", err->text);
        return 0;
    }
    gzrewind(stream);
    for (; r == 0 && (size = gzread(stream, bytes, layout.size)) == (int)layout.size; count++) {
        struct record record = decode(bytes, layout);
        uint32_t index = index_get(&tau->events, record.event);
        uint32_t thread;

        if (index == TRACE_NONE) {
            trace->repairs.undefined++;
            continue;
        }
        thread = thread_of(tau, file, &record);
        if (thread == TRACE_NONE)
            return error_memory(err);
        if (count % PROGRESS_EVENTS == 0)
            trace_file_progress(trace, file, gzoffset(stream));
        closed |= tau->meanings.items[index].kind == CLOSE;
        r = count == 0 && tau_is_rank_file(path) ? add_facts(tau, thread, err) : 0;
        if (r == 0)
            r = add_record(tau, thread, &record, &tau->meanings.items[index], err);
    }
    if (r == 0 && size < 0)
        return error_set(err, EIO, "cannot read %s at record %" PRIu64 ": %s", path, count + 1,
                         gzerror(stream, &size));
    if (r == 0 && (size > 0 || !closed))
        trace_warn(trace, "%s is cut off after %" PRIu64 " records; the rest is missing", path,
                   count);
    return r;
}

/* tau_treemerge.pl leaves the merged file beside those that it was made from. */
static void prefer_rank_files(struct trace *trace)
{
    size_t kept = 0;

    for (size_t i = 0; i < trace->files.count; i++) {
        if (tau_is_rank_file(trace->files.items[i].path))
            trace->files.items[kept++] = trace->files.items[i];
    }
    if (kept > 0)
        trace->files.count = kept;
}

/* No file states the number of ranks, but a last one that lacks its events may have definitions. */
static int64_t ranks_defined(const struct trace *trace)
{
    const char *path = trace->files.items->path;
    int64_t size = 0;

    for (size_t i = 0; i < trace->processes.count; i++)
        size = MAX(size, trace->processes.items[i].rank + INT64_C(1));
    for (; trace->is_folder && tau_is_rank_file(path); size++) {
        AUTO_FREE char *next =
            text_format("%.*sevents.%" PRId64 ".edf", (int)(basename(path) - path), path, size);

        if (!next || access(next, F_OK) < 0)
            break;
    }
    return size;
}

static int open_tau(struct trace *trace, struct error *err)
{
    struct tau tau = {trace};
    int r = spool_open(trace, err);

    trace->outline.clock.resolution = SEC / USEC;
    prefer_rank_files(trace);
    if (trace->files.count > 1 && !tau_is_rank_file(trace->files.items->path))
        r = trace_ambiguous(trace, err);
    for (uint32_t file = 0; r == 0 && file < trace->files.count; file++)
        r = read_file(&tau, file, err);
    free(tau.meanings.items);
    free(tau.definitions);
    map_free(&tau.events);
    map_free(&tau.threads);
    map_free(&tau.processes);
    map_free(&tau.comms);
    map_free(&tau.rooted);
    if (r == 0)
        r = spool_finish(trace, err);
    if (r < 0)
        return r;
    trace_date_by_ticks(trace);
    trace_warn_of_missing_ranks(trace, ranks_defined(trace));
    return 0;
}

const struct trace_format tau_format = {
    .name = "tau",
    .title = "TAU (.trc)",
    .pattern = "*.trc?(.gz)",
    .detect = detect,
    .open = open_tau,
    .own_clocks = true,
};
