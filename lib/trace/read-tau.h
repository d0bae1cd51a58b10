/* What the reader of TAU's records shares with that of its event definitions. */
#pragma once

#include "trace/reader.h"

/* What a line of the definitions makes of an event number. */
struct meaning {
    enum {
        IGNORED,
        CALL,
        VALUE,
        SEND,
        RECEIVE,
        CLOSE,
        HOST,
        PID
    } kind;
    uint32_t index; /* a region, a metric or a pid */
    const char *host;
    bool is_root;
};

struct tau {
    struct trace *trace;
    ARRAY(struct meaning) meanings;
    struct map events;    /* indexes into the meanings */
    struct map threads;   /* indexes, by node and thread */
    struct map processes; /* indexes, by node */
    struct map comms;     /* indexes */
    struct map rooted;    /* the threads that have entered the root */
    char *definitions;    /* the file that the meanings are from */
};

/* Whether the file is one thread's, and not a merged trace. */
bool tau_is_rank_file(const char *path);

/* Makes the meanings those for the trace file `path`. -ENOENT if it has no definitions. */
int tau_find_definitions(struct tau *tau, const char *path, unsigned node, struct error *err);
