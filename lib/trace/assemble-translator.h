/* A translator turns some kinds of definitions and records into OTF2's. */
#pragma once

#include "trace/assemble-symbols.h"

/* One thread's records on their way to its location. Several ranks may be translated at once. */
struct translation {
    struct archive *archive;
    const struct rank_symbols *own;
    OTF2_EvtWriter *writer;
    OTF2_AttributeList *attributes; /* for the next event, which empties it */
    OTF2_TimeStamp time;            /* of the record in hand; it never falls */
    size_t depth;                   /* the calls that the thread is in */
    OTF2_RegionRef regions[DIGEST_DEPTH];
    uint64_t cpu_time;
    struct samples *samples; /* the rank's stacks, or NULL */
    int64_t next_sample;     /* the time of the thread's next one, or INT64_MAX */
    size_t next_mark;        /* of the rank's; past them all on other threads than the first */
    bool in_collective;
    struct collective {
        OTF2_CollectiveOp operation;
        OTF2_CommRef comm;
        uint32_t root;
        uint64_t sent;
        uint64_t received;
    } collective;
    void *state[STATE_COUNT]; /* NULL at first; free() releases it when the thread has ended */
};

/* Any function may be NULL. `define` and `translate` give false for damage, which ends the log. */
struct translator {
    uint8_t first_definition; /* a range from 0 to 0 is empty */
    uint8_t last_definition;
    unsigned first_record;
    unsigned last_record;

    /* These hold the archive's lock. */
    void (*start)(struct symbols *symbols);
    void (*start_rank)(struct rank_symbols *own);
    bool (*define)(struct symbols *symbols, struct rank_symbols *own, uint8_t kind,
                   struct reader *reader);
    void (*finish)(struct symbols *symbols); /* the communicators are written by then */

    bool (*translate)(struct translation *t, const struct log_record *record);
    void (*leave)(struct translation *t); /* before each LEAVE, also one that the log lacks */
    void (*release)(struct rank_symbols *own);
};

extern const struct translator comm_translator;
extern const struct translator message_translator;
extern const struct translator io_translator;
extern const struct translator window_translator;
extern const struct translator context_translator;

/* All of them, and then NULL. */
extern const struct translator *const translators[];

/* Frees the communicators and groups, which other translators may use until they finish. */
void comms_release(struct symbols *symbols);
