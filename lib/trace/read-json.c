/* Reads the files of a Trace Event JSON trace, and works out which processes are which ranks. */
#include "trace/read-json.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

/* What a file's outer object says. */
struct header {
    int rank;
    const char *host;
    bool has_base;
};

struct json_trace {
    struct json_input input;
    struct map ranks; /* indexes of processes */
    int world_size;
    int next_rank;
    int64_t base;             /* of any file that states one */
    ARRAY(uint32_t) baseless; /* files that were cut off before theirs */
};

static void read_member(struct json_trace *json, struct json_piece member, struct header *header)
{
    struct trace *trace = json->input.trace;
    int64_t base;

    if (json_is(member.key, "distributedInfo")) {
        header->rank = json_int(json_find(member.value, "rank"), 0, -1);
        json->world_size = json_int(json_find(member.value, "world_size"), 0, json->world_size);
    } else if (json_is(member.key, "host_name")) {
        header->host = json_input_text(&json->input, member.value);
    } else if (json_is(member.key, "rankmonJob")) {
        trace->outline.job = json_input_text(&json->input, member.value);
    } else if (json_is(member.key, "baseTimeNanoseconds") && json_scaled(member.value, 0, &base) &&
               base >= 0 && base < TRACE_TIME_MAX) {
        json->base = trace->files.items[json->input.file].zero = base;
        header->has_base = true;
    }
}

/* The N of "rank N", "rank-N" or "rankN" in a name, or -1. */
static int rank_in(const char *name)
{
    for (const char *at = name; at && (at = strcasestr(at, "rank"));) {
        at += strlen("rank");
        at += *at && strchr(" -_=.", *at);
        if (isdigit((unsigned char)*at) && strtoull(at, NULL, 10) <= INT_MAX)
            return (int)strtol(at, NULL, 10);
    }
    return -1;
}

/* Several files may hold one rank, as when PyTorch writes one for each cycle. */
static uint32_t process_of(struct json_trace *json, const struct json_pid *pid, int rank,
                           const struct header *header)
{
    const char *host = pid->host && *pid->host ? pid->host : header->host;
    uint32_t process = rank < 0 ? TRACE_NONE : index_get(&json->ranks, rank);

    if (process != TRACE_NONE)
        return process;
    process =
        trace_add_process(json->input.trace, (struct trace_process){pid->name
                                                                        ?: rank < 0 ? pid->label
                                                                                    : NULL,
                                                                    {host, host && *host},
                                                                    rank,
                                                                    pid->pid,
                                                                    json->input.file,
                                                                    pid->label});
    if (rank >= 0)
        trace_remember(json->input.trace, &json->ranks, rank, process);
    return process;
}

/* Beside a rank's own pid, PyTorch has small ones for GPUs, and words for its own notes. */
static int64_t weight_of(const struct json_pid *pid)
{
    return pid->is_device || pid->is_host ? -1 : (int64_t)pid->has_main_thread << 32 | pid->pid;
}

static int compare_pids(const void *left, const void *right)
{
    return strverscmp((*(struct json_pid *const *)left)->label,
                      (*(struct json_pid *const *)right)->label);
}

/* Gives whether any pid is known as a rank. */
static bool find_named_ranks(struct json_input *input)
{
    bool any = false;

    for (size_t i = 0; i < input->pids.count; i++) {
        struct json_pid *pid = &input->pids.items[i];

        if (!pid->has_rank)
            pid->rank = pid->is_host ? -1 : rank_in(pid->name);
        any |= pid->has_rank || pid->rank >= 0;
    }
    return any;
}

static void make_one_process(struct json_trace *json, const struct header *header, int rank)
{
    struct json_input *input = &json->input;
    const struct json_pid *best = input->pids.items;
    uint32_t process;

    for (size_t i = 1; i < input->pids.count; i++) {
        if (weight_of(&input->pids.items[i]) > weight_of(best))
            best = &input->pids.items[i];
    }
    process = process_of(json, best, rank, header);
    for (size_t i = 0; i < input->pids.count; i++)
        input->pids.items[i].process = process;
}

/* Without any that is named as a rank, the pids are the ranks, in order. */
static int make_processes(struct json_trace *json, const struct header *header, bool named)
{
    struct json_input *input = &json->input;
    AUTO_FREE struct json_pid **order = calloc(input->pids.count, sizeof(struct json_pid *));

    if (!order)
        return -ENOMEM;
    for (size_t i = 0; i < input->pids.count; i++)
        order[i] = &input->pids.items[i];
    qsort(order, input->pids.count, sizeof(struct json_pid *), compare_pids);
    for (size_t i = 0; i < input->pids.count; i++) {
        struct json_pid *pid = order[i];

        if (!pid->is_host && (pid->has_events || pid->has_rank))
            pid->process = process_of(json, pid, named ? pid->rank : json->next_rank++, header);
    }
    return 0;
}

/* A host's counters go to its first process. */
static void place_hosts(struct json_input *input, const struct header *header,
                        struct json_trace *json)
{
    const struct trace *trace = input->trace;
    AUTO(map_free) struct map firsts = {0};

    for (size_t i = trace->processes.count; i-- > 0;)
        trace_remember(input->trace, &firsts, (uintptr_t)trace->processes.items[i].host.name, i);
    for (size_t i = 0; i < input->pids.count; i++) {
        struct json_pid *pid = &input->pids.items[i];

        if (!pid->is_host)
            continue;
        pid->process = index_get(&firsts, (uintptr_t)pid->host);
        if (pid->process == TRACE_NONE)
            pid->process = trace->processes.count ? 0 : process_of(json, pid, 0, header);
    }
}

static int assign_threads(struct json_trace *json, const struct header *header)
{
    struct json_input *input = &json->input;
    struct trace *trace = input->trace;
    int in_name = rank_in(basename(trace->files.items[input->file].path));
    bool named = find_named_ranks(input);
    bool has_devices = false, has_hosts = false;

    for (size_t i = 0; i < input->pids.count; i++) {
        has_devices |=
            input->pids.items[i].is_device || text_equal(input->pids.items[i].label, "Spans");
        has_hosts |= input->pids.items[i].is_host;
    }
    if (header->rank >= 0)
        make_one_process(json, header, header->rank);
    else if (!named && (trace->files.count > 1 || has_devices))
        make_one_process(json, header, in_name >= 0 ? in_name : json->next_rank++);
    else if (make_processes(json, header, named) < 0)
        return -ENOMEM;
    if (has_hosts)
        place_hosts(input, header, json);
    for (size_t i = 0; i < input->tids.count; i++) {
        struct json_tid *tid = &input->tids.items[i];
        const struct json_pid *pid = &input->pids.items[tid->pid];

        /* A rank of ours stays even without events. */
        if (tid->thread == TRACE_NONE && pid->has_rank && !pid->has_events)
            tid->thread = spool_thread(trace, input->file, tid->definition);
        if (tid->thread == TRACE_NONE)
            continue;
        tid->definition.process = pid->process;
        tid->definition.source = tid->thread;
        if (pid->is_device || pid->is_host)
            tid->definition.kind = pid->is_host ? TRACE_HOST_STREAM : TRACE_DEVICE_STREAM;
        trace->threads.items[tid->thread] = tid->definition;
    }
    return trace->inner->out_of_memory ? -ENOMEM : 0;
}

static int read_file(struct json_trace *json, struct error *err)
{
    AUTO(json_scanner_close_p) struct json_scanner *scanner = NULL;
    struct json_input *input = &json->input;
    struct trace *trace = input->trace;
    const char *path = trace->files.items[input->file].path;
    size_t threads = trace->threads.count;
    struct header header = {.rank = -1};
    struct json_piece piece;
    uint64_t count = 0;
    int r = json_scanner_open(path, &scanner, err);

    input->scanner = scanner;
    input->pids.count = input->tids.count = 0;
    map_free(&input->ids);
    while (r == 0 && (r = json_scanner_next(scanner, &piece, err)) > 0) {
        if (piece.key.text)
            read_member(json, piece, &header);
        else if (count++ % PROGRESS_EVENTS == 0)
            trace_file_progress(trace, input->file, json_scanner_offset(scanner));
        r = piece.key.text ? 0 : json_read_event(input, piece.value, err);
    }
    if (r < 0)
        return r;
    if (json_scanner_was_cut(scanner)) {
        trace_warn(trace,
                   "%s is cut off in line %" PRIu64 ", after %" PRIu64 " records; any more "
                   "are missing",
                   path, json_scanner_line(scanner), count);
        if (!header.has_base && array_add(&json->baseless))
            json->baseless.items[json->baseless.count - 1] = input->file;
    }
    if (trace->threads.count == threads) {
        trace_warn(trace, "%s holds no events, and is left out", path);
        return 0;
    }
    return assign_threads(json, &header) < 0 || input->text.failed ? error_memory(err) : 0;
}

static int open_json(struct trace *trace, struct error *err)
{
    struct json_trace json = {{trace}};
    struct json_input *input = &json.input;
    int r = spool_open(trace, err);

    trace->outline.clock.resolution = SEC;
    for (; r == 0 && input->file < trace->files.count; input->file++)
        r = read_file(&json, err);
    /* PyTorch writes the base last, and it is the same for all ranks of a job. */
    for (size_t i = 0; i < json.baseless.count; i++)
        trace->files.items[json.baseless.items[i]].zero = json.base;
    free(json.baseless.items);
    free(input->pids.items);
    free(input->tids.items);
    map_free(&json.ranks);
    map_free(&input->ids);
    map_free(&input->comms);
    buf_free(&input->text);
    buf_free(&input->details);
    if (r == 0)
        r = spool_finish(trace, err);
    if (r < 0)
        return r;
    trace_date_by_ticks(trace);
    if (trace->is_folder)
        trace_warn_of_missing_ranks(trace, json.world_size);
    return 0;
}

static bool detect(const char *head, size_t size UNUSED)
{
    const char *at = text_after(head, "\xef\xbb\xbf") ?: head;
    char opening;

    at += strspn(at, " \t\r\n");
    opening = *at;
    if (opening != '[' && opening != '{')
        return false;
    at += 1 + strspn(at + 1, " \t\r\n,");
    return *at == (opening == '[' ? '{' : '"');
}

const struct trace_format json_format = {
    .name = "json",
    .title = "Trace Event JSON",
    .pattern = "*.json?(.gz)",
    .detect = detect,
    .open = open_json,
    .own_clocks = true,
};
