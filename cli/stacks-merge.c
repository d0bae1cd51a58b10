/* Reads what rankmon-threads printed, and puts threads with alike stacks together. */
#include "cli/stacks.h"

#include "base/hash.h"
#include "wire/stack-lines.h"

#define FIELDS_MAX 7

struct merging {
    struct stacks *stacks;
    const struct stacks_node *node;
    json_t *thread; /* whose frames are being read, or NULL */
    json_t *frames;
    bool whole;
};

static void merging_free(struct merging *merging)
{
    json_decref(merging->thread);
    json_decref(merging->frames);
}

static int number_of(const char *text)
{
    int64_t number = 0;

    text_to_integer(text, 0, INT32_MAX, &number);
    return (int)number;
}

static int by_pid(const void *pid, const void *rank)
{
    return ORDER(*(const int *)pid, ((const struct stacks_rank *)rank)->pid);
}

static json_t *describe(const struct stacks_rank *rank, int pid, int tid)
{
    return json_pack("{so si so si so}", "launch", json_integer_if(rank->launch >= 0, rank->launch),
                     "rank", rank->rank, "node", json_text(rank->node), "pid", pid, "tid",
                     json_integer_if(tid > 0, tid));
}

static int miss(struct stacks *stacks, json_t *what, const char *reason)
{
    int failed = json_object_set_new(what, "reason", json_text(reason));

    return json_array_append_new(stacks->unreached, what) < 0 || failed ? -ENOMEM : 0;
}

int stacks_miss_node(struct stacks *stacks, const struct stacks_node *node, const char *reason)
{
    int r = 0;

    for (size_t i = 0; r == 0 && i < node->count; i++)
        r = miss(stacks, describe(&node->ranks[i], node->ranks[i].pid, 0), reason);
    return r;
}

static bool is_agents(const json_t *frame)
{
    return text_after(basename(json_text_at(frame, "object")), "librankmon-");
}

/* The MPI call that a frame is the entry of, or NULL. */
static const char *mpi_call_of(const json_t *frame)
{
    const char *function = json_text_at(frame, "function");

    return text_after(function, "MPI_") ?: text_after(function, "PMPI_");
}

/* A rank that polls in an MPI call is somewhere else in the library at each look. */
static void cut_at_mpi(json_t *frames)
{
    size_t cut = 0, i;
    json_t *frame;

    json_array_foreach (frames, i, frame)
        cut = mpi_call_of(frame) ? i : cut;
    frame = json_array_get(frames, cut);
    if (mpi_call_of(frame))
        json_object_set_new(frame, "function", json_sprintf("MPI_%s", mpi_call_of(frame)));
    for (i = json_array_size(frames); i-- > 0;) {
        if (i < cut || (i > 0 && is_agents(json_array_get(frames, i))))
            json_array_remove(frames, i);
    }
}

/* A thread that computes is at another line of its innermost function at each look. */
static uint64_t hash_of(const json_t *frames, bool whole)
{
    uint64_t hash = whole;
    const json_t *frame;
    size_t i;

    json_array_foreach (frames, i, frame) {
        const char *function = json_text_at(frame, "function");
        const char *object = json_text_at(frame, "object");

        hash = hash_text(hash, object);
        if (i > 0 || !*object || !text_after(function, basename(object)))
            hash = hash_text(hash, function);
        if (i > 0)
            hash = hash_number(hash, (uint64_t)json_integer_at(frame, "line"));
    }
    return hash;
}

static int end_thread(struct merging *merging)
{
    AUTO_JSON json_t *thread = TAKE(merging->thread);
    AUTO_JSON json_t *frames = TAKE(merging->frames);
    struct stacks *stacks = merging->stacks;
    json_t *stack, *innermost;
    uint64_t hash;

    if (!thread)
        return 0;
    if (!stacks->full)
        cut_at_mpi(frames);
    hash = hash_of(frames, merging->whole);
    stack = map_get(&stacks->alike, hash);
    if (!stack) {
        stack = json_pack("{s[] sO sb}", "threads", "frames", frames, "whole", merging->whole);
        if (json_array_append_new(stacks->merged, stack) < 0 ||
            map_put(&stacks->alike, hash, stack) < 0)
            return -ENOMEM;
    }
    innermost = json_array_get(json_object_get(stack, "frames"), 0);
    if (json_integer_at(innermost, "line") != json_integer_at(json_array_get(frames, 0), "line"))
        json_object_set_new(innermost, "line", json_null());
    return json_array_append(json_object_get(stack, "threads"), thread) < 0 ? -ENOMEM : 0;
}

static int take_frame(struct merging *merging, char **fields)
{
    int line = number_of(fields[4]);

    if (!merging->thread || json_array_size(merging->frames) == THREAD_FRAMES_MAX)
        return 0;
    return json_array_append_new(merging->frames,
                                 json_pack("{so so so so}", "function", json_text(fields[1]),
                                           "object", json_text(*fields[2] ? fields[2] : NULL),
                                           "file", json_text(*fields[3] ? fields[3] : NULL), "line",
                                           json_integer_if(line > 0, line))) < 0
               ? -ENOMEM
               : 0;
}

static int take_line(struct merging *merging, char *line)
{
    const struct stacks_rank *rank;
    char *fields[FIELDS_MAX];
    json_t *thread;
    int r;

    for (size_t i = 0; i < FIELDS_MAX; i++)
        fields[i] = line ? strsep(&line, "\t") : "";
    if (text_equal(fields[0], "F"))
        return take_frame(merging, fields);
    r = end_thread(merging);
    rank = bsearch(&(int){number_of(fields[1])}, merging->node->ranks, merging->node->count,
                   sizeof(*rank), by_pid);
    if (r < 0 || !rank)
        return r;
    thread = describe(rank, number_of(fields[2]), number_of(fields[3]));
    if (!text_equal(fields[0], "T"))
        return miss(merging->stacks, thread, fields[4]);
    merging->thread = thread;
    merging->frames = json_array();
    merging->whole = number_of(fields[5]);
    return !merging->frames || json_object_set_new(thread, "state", json_text(fields[4])) < 0 ||
                   json_object_set_new(thread, "name", json_text(fields[6])) < 0
               ? -ENOMEM
               : 0;
}

/* Gives 1 at the last line. With a NULL `merging` it only looks for that. */
static int read_lines(FILE *lines, struct merging *merging)
{
    AUTO_FREE char *line = NULL;
    bool begun = false;
    size_t size = 0;
    int r = 0;

    rewind(lines);
    while (r == 0 && getline(&line, &size, lines) > 0) {
        bool last;

        line[strcspn(line, "\r\n")] = '\0';
        last = begun && text_equal(line, THREADS_LAST_LINE);
        if (!begun)
            begun = text_equal(line, THREADS_FIRST_LINE);
        else if (merging)
            r = take_line(merging, line);
        r = r < 0 ? r : last;
    }
    return r;
}

int stacks_merge(struct stacks *stacks, const struct stacks_node *node, FILE *lines)
{
    AUTO(merging_free) struct merging merging = {stacks, .node = node};

    return read_lines(lines, NULL) > 0 ? read_lines(lines, &merging) : 0;
}
