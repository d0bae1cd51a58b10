/*
 * A trace of any format: its definitions, and its events as a stream.
 *
 * trace_open() finds the format from the content and reads every definition. Events are then read
 * thread by thread, any number of times, in constant memory and with a few open files. Whatever the
 * file holds, a thread's times never fall, its calls nest, and each call is left. What had to be
 * mended for that, or could not be read, is in trace_warnings().
 *
 * Texts are valid UTF-8, never NULL unless stated, and belong to the trace. Equal texts share an
 * address.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "trace/outline.h"
#include "trace/progress.h"

#define TRACE_NONE UINT32_MAX /* in place of an index */
#define TRACE_NO_REQUEST UINT64_MAX
#define TRACE_NO_CPU (-1)

/* Process i here is process i of the outline. */
struct trace_process {
    const char *name;
    struct outline_host host;
    int rank;          /* -1 if it is not one */
    pid_t pid;         /* 0 if unknown */
    uint32_t file;     /* the first that holds it */
    const char *label; /* in JSON: its `pid` as written, unquoted; else NULL */
};

enum trace_thread_kind {
    TRACE_CPU_THREAD,
    TRACE_DEVICE_STREAM,
    TRACE_METRIC_STREAM, /* only metrics */
    TRACE_HOST_STREAM,   /* only metrics of a host */
};

struct trace_thread {
    const char *name;
    uint32_t process;
    enum trace_thread_kind kind;
    pid_t tid;       /* 0 if unknown */
    uint64_t source; /* the reader's own number for it: in OTF2, the location */
    bool was_read;
};

/* A routine. Definitions that agree in all of this are one region. */
struct trace_region {
    const char *name;
    const char *group; /* a paradigm or category such as "MPI", or "" */
    const char *file;
    uint32_t line;
    uint8_t role; /* as OTF2 numbers them; 0 is unknown */
    bool mpi;
};

/* One level of a sampled stack. */
struct trace_frame {
    uint32_t region;
    uint32_t parent; /* a lower index, or TRACE_NONE */
    const char *file;
    uint32_t line;
};

struct trace_comm {
    const char *name;
    const int *members; /* world ranks; NULL if the trace does not list them */
    uint32_t size;
    bool self; /* each rank's own */
};

enum trace_metric_scope {
    TRACE_OF_THREAD,
    TRACE_OF_PROCESS,
    TRACE_OF_HOST,
};

enum trace_metric_mode {
    TRACE_LEVEL,    /* a reading at a moment */
    TRACE_TOTAL,    /* since the start */
    TRACE_MEAN,     /* over the interval that ends here */
    TRACE_HELD,     /* until the next value */
    TRACE_INCREASE, /* since the value before */
};

enum trace_metric_type {
    TRACE_REAL,
    TRACE_SIGNED,
    TRACE_UNSIGNED,
};

/* Its values are of the thread that records them, of that thread's process, or of `host`. */
struct trace_metric {
    const char *name;
    const char *unit;
    const char *description;
    const char *host;
    enum trace_metric_scope scope;
    enum trace_metric_mode mode;
    enum trace_metric_type type;
};

enum trace_kind {
    TRACE_ENTER,             /* call */
    TRACE_LEAVE,             /* call */
    TRACE_SEND,              /* message; with a request, it starts here */
    TRACE_RECEIVE,           /* message; with a request, it completes here */
    TRACE_SEND_DONE,         /* message.request */
    TRACE_RECEIVE_POSTED,    /* message.request */
    TRACE_CANCELLED,         /* message.request */
    TRACE_COLLECTIVE_BEGIN,  /* nothing; a blocking one */
    TRACE_COLLECTIVE_POSTED, /* collective.request */
    TRACE_COLLECTIVE,        /* collective; it ends here */
    TRACE_ONE_SIDED,         /* one_sided */
    TRACE_IO,                /* io; it ends here */
    TRACE_METRIC,            /* metric */
    TRACE_MARKER,            /* marker */
    TRACE_SAMPLE,            /* sample */
    TRACE_PROGRAM_BEGIN,     /* marker.name */
    TRACE_PROGRAM_END,       /* nothing */
    TRACE_FOREIGN,           /* only `details`: a JSON record that has no other form here */
    TRACE_KIND_COUNT,
};

enum trace_one_sided_operation {
    TRACE_PUT,
    TRACE_GET,
    TRACE_ATOMIC,
};

enum trace_io_operation {
    TRACE_READ,
    TRACE_WRITE,
    TRACE_FLUSH,
};

/* Peers and roots are world ranks, whatever the communicator. Each index is valid. */
struct trace_event {
    uint64_t time; /* in ticks of outline.clock */
    uint64_t details;
    uint32_t thread;
    enum trace_kind kind;
    union {
        struct trace_call {
            uint32_t region;
            int64_t cpu;        /* the thread's CPU nanoseconds so far, or TRACE_NO_CPU */
            uint64_t polls;     /* on entering: the empty polls that this one call stands for */
            uint64_t poll_span; /* nanoseconds from the first of them to the last */
        } call;
        struct trace_message {
            uint64_t request; /* or TRACE_NO_REQUEST */
            uint64_t bytes;
            uint32_t comm;
            int peer;
            uint32_t tag;
        } message;
        struct trace_collective {
            uint64_t request; /* or TRACE_NO_REQUEST */
            uint64_t sent;
            uint64_t received;
            uint32_t comm;
            int root;           /* or -1 */
            uint32_t operation; /* an index into trace_collective_names */
        } collective;
        struct trace_one_sided {
            uint64_t sent;
            uint64_t received;
            uint32_t comm;
            int peer;
            uint32_t operation;
        } one_sided;
        struct trace_io {
            const char *file;
            uint64_t bytes;
            uint32_t operation;
        } io;
        struct trace_value {
            uint32_t metric;
            double value;   /* NAN ends a gap */
            uint64_t whole; /* the exact bits, unless the metric is TRACE_REAL */
        } metric;
        struct trace_marker {
            const char *name;
            const char *text;
        } marker;
        struct trace_sample {
            uint32_t frame;  /* the innermost */
            uint64_t period; /* the nanoseconds that it stands for; 0 if unknown */
        } sample;
    };
};

/* Each ends with NULL. Collectives are numbered as in OTF2. */
extern const char *const trace_collective_names[];
extern const char *const trace_one_sided_names[];
extern const char *const trace_io_names[];

struct trace_file {
    const char *path;
    int64_t size;
    int64_t zero; /* in JSON: the tick of a `ts` of 0 */
};

/* How many records were changed or left out, among the threads read so far. */
struct trace_repairs {
    uint64_t backward;    /* moved forward, so that time does not fall */
    uint64_t overlapping; /* calls ended early, so that they nest */
    uint64_t unfinished;  /* calls left at the thread's last event */
    uint64_t undefined;   /* left out: they name what the trace does not define or enter */
    uint64_t foreign;     /* left out: of a kind that has no place here */
    uint64_t stripped;    /* enters and leaves whose attributes or arguments are not kept */
};

struct trace_options {
    struct progress *progress; /* may be NULL */
    bool details;              /* keep what else JSON records hold, to write them as JSON again */
};

struct trace {
    const char *format; /* its name, such as "otf2" */
    const char *path;   /* as it was given */
    bool is_folder;
    bool own_clocks; /* the tools that write this format leave each host on its own clock */
    struct outline outline;
    ARRAY(struct trace_file) files;
    ARRAY(struct trace_process) processes;
    ARRAY(struct trace_thread) threads; /* by process, with its main thread first */
    ARRAY(struct trace_region) regions;
    ARRAY(struct trace_frame) frames;
    ARRAY(struct trace_comm) comms;
    ARRAY(struct trace_metric) metrics;
    ARRAY(int) absent_ranks; /* peers of its messages that it does not hold, in order */
    struct trace_repairs repairs;
    struct trace_options options;
    struct trace_inner *inner;
};

/* `path` is an anchor file, a trace file, or a folder with one trace or with one file a rank. */
int trace_open(const char *path, const struct trace_options *options, struct trace **trace,
               struct error *err);
void trace_close(struct trace *trace);
DEFINE_AUTO(struct trace *, trace_close)

/* Gives 0 to go on. A negative errno ends the reading, and only -ENOMEM is given a text. */
typedef int trace_visitor(void *data, const struct trace_event *event);

/* One thread's events. It widens outline.clock to hold them, since some tracers state it wrong. */
int trace_read(struct trace *trace, size_t thread, trace_visitor *visit, void *data,
               struct error *err);

/* Every thread in turn. With a NULL visitor it only makes outline.clock and the warnings whole. */
int trace_read_all(struct trace *trace, trace_visitor *visit, void *data, struct error *err);

/* Gives each warning so far to `say`. Call it after the events have been read. */
void trace_warnings(const struct trace *trace, void (*say)(const char *text));

/* The nanoseconds in so many ticks, rounded. */
static inline int64_t trace_nanoseconds(const struct trace *trace, uint64_t ticks)
{
    uint64_t rate = trace->outline.clock.resolution;

    return (int64_t)MIN(((unsigned __int128)ticks * SEC + rate / 2) / rate, INT64_MAX);
}

static inline int trace_rank_of(const struct trace *trace, uint32_t thread)
{
    return trace->processes.items[trace->threads.items[thread].process].rank;
}
