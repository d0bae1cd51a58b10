/*
 * For the readers of formats: how they define things and hand over events.
 *
 * A new format is a file with one `struct trace_format`, and a row in format-list.h. Running out
 * of memory while defining is sticky, and trace_open() reports it.
 */
#pragma once

#include "base/buf.h"
#include "trace/trace.h"

/* Definitions and events are filled from the front, and the rest is meant to be zero. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* One pass over one thread. */
struct reading {
    struct trace *trace;
    uint32_t thread;
    trace_visitor *visit;
    void *data;
    int refusal; /* the visitor's */
    ARRAY(uint32_t) open;
    uint64_t ended_early; /* calls whose own leave may still come */
    uint64_t first;
    uint64_t now;
    size_t marker;
    uint64_t marker_time;
    struct trace_repairs repairs;
};

struct trace_format {
    const char *name;
    const char *title;   /* for messages */
    const char *pattern; /* claims a file by its name when no format knows the content */
    /* `head` is the start of a file, unpacked, with a NUL after it. */
    bool (*detect)(const char *head, size_t size);
    /* Reads the definitions of trace->files, and sets the clock's resolution. */
    int (*open)(struct trace *trace, struct error *err);
    /* Gives the thread's events to reading_emit(). A reader that uses the spool has none. */
    int (*read)(struct reading *reading, struct error *err);
    void (*close)(void *state);
    bool own_clocks; /* as in struct trace */
};

#define FORMAT(name) extern const struct trace_format name##_format;
#include "trace/format-list.h"
#undef FORMAT

struct trace_inner {
    const struct trace_format *format;
    void *state; /* the format's */
    struct spool *spool;
    struct cut *cut;
    struct map texts;
    struct map known; /* from the hash of a definition to its index */
    struct map peers; /* the ranks that messages name */
    ARRAY(void *) owned;
    ARRAY(struct trace_event) markers; /* kept apart from the events; `details` is the source */
    ARRAY(const char *) warnings;
    size_t more_warnings;
    bool out_of_memory;
};

/* A map whose values are indexes. A missing key gives TRACE_NONE, and storing that does nothing. */
int index_put(struct map *map, uint64_t key, uint32_t index);
uint32_t index_get(const struct map *map, uint64_t key);
/* As index_put(), with a sticky failure. */
void trace_remember(struct trace *trace, struct map *map, uint64_t key, uint32_t index);

/* The trace's own copy of a text. NULL gives "". */
const char *trace_text(struct trace *trace, const char *text);
/* Zeros that last as long as the trace, or NULL. */
void *trace_allocate(struct trace *trace, size_t count, size_t size);

/* Each copies the texts, and gives the index or TRACE_NONE. The first three reuse an equal one. */
uint32_t trace_add_region(struct trace *trace, struct trace_region region);
uint32_t trace_add_frame(struct trace *trace, struct trace_frame frame);
uint32_t trace_add_metric(struct trace *trace, struct trace_metric metric);
uint32_t trace_add_comm(struct trace *trace, struct trace_comm comm);
uint32_t trace_add_process(struct trace *trace, struct trace_process process);
uint32_t trace_add_thread(struct trace *trace, struct trace_thread thread);

/* For formats that keep markers in a file of their own. They join the thread's events. */
void trace_add_marker(struct trace *trace, uint64_t source, uint64_t time, const char *name,
                      const char *text);
/* Notes a rank that a message names. */
void trace_add_peer(struct trace *trace, int rank);

void trace_warn(struct trace *trace, const char *format, ...) PRINTF_LIKE(2, 3);
/* Warns of the ranks below `size`, or below the highest, that have no process. */
void trace_warn_of_missing_ranks(struct trace *trace, int64_t size);

/* The error for a folder with several files, of a format that has one a trace. */
int trace_ambiguous(const struct trace *trace, struct error *err);
/* Shows that the opening has come to that byte of that file. */
void trace_file_progress(const struct trace *trace, uint32_t file, int64_t offset);

/* Orders processes and threads, drops threads of no process, and makes the outline. */
int trace_settle(struct trace *trace);
/* Makes the clock hold these ticks. */
void trace_widen(struct trace *trace, uint64_t first, uint64_t last);
/* For ticks that may be Unix time: dates the clock if they are. */
void trace_date_by_ticks(struct trace *trace);

/* Mends the event and passes it on. A leave of TRACE_NONE is of the innermost call. */
int reading_emit(struct reading *reading, struct trace_event *event);
void reading_progress(const struct reading *reading, uint64_t done, uint64_t total);
/* trace_read() without the selection. */
int trace_read_whole(struct trace *trace, size_t thread, trace_visitor *visit, void *data,
                     struct error *err);

/* The index of `name` in a list that ends with NULL, ignoring case, or TRACE_NONE. */
uint32_t trace_name_index(const char *const *names, const char *name);

static inline struct trace_event trace_call_event(enum trace_kind kind, uint64_t time,
                                                  uint32_t region)
{
    return (struct trace_event){
        .time = time, .kind = kind, .call = {.region = region, .cpu = TRACE_NO_CPU}};
}

/* reading_emit() for an enter or leave. Most need no mending, and a profile waits on this. */
static inline int reading_emit_call(struct reading *reading, struct trace_event *event)
{
    size_t depth = reading->open.count;
    bool enters = event->kind == TRACE_ENTER;

    if (event->time < reading->now || event->time > reading->marker_time || depth == 0 ||
        (enters ? depth == reading->open.capacity
                : reading->open.items[depth - 1] != event->call.region))
        return reading_emit(reading, event);
    if (enters)
        reading->open.items[depth] = event->call.region;
    reading->open.count = enters ? depth + 1 : depth - 1;
    reading->now = event->time;
    event->thread = reading->thread;
    reading->refusal = reading->visit(reading->data, event);
    return reading->refusal;
}
