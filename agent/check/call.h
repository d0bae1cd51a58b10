/*
 * One checked call. Its arguments are numbers here, and found by their meaning, which is the name
 * that the table of calls gives them. Everything here needs the checker's lock.
 */
#pragma once

#include "agent/check/journal.h"
#include "agent/check/regions.h"
#include "agent/mpi/abi.h"

// clang-format off
#define MEANINGS(X) \
    X(FROM) X(SEND_COUNT) X(SEND_TYPE) X(SEND_COUNTS) X(SEND_OFFSETS) X(SEND_TYPES) \
    X(TO) X(RECEIVE_COUNT) X(RECEIVE_TYPE) X(RECEIVE_COUNTS) X(RECEIVE_OFFSETS) X(RECEIVE_TYPES) \
    X(BUFFER) X(COUNT) X(TYPE) X(DESTINATION) X(TAG) X(SOURCE) X(WANTED_TAG) X(COMM) X(ROOT) X(OP) \
    X(REQUEST) X(REQUESTS) X(STATUS) X(STATUSES) X(FLAG) X(INDEX) X(DONE) X(INDICES) X(MESSAGE) \
    X(MADE) X(SIZE) X(CODE) X(FILE) X(WINDOW) X(HANDLER) X(FUNCTION)
// clang-format on

enum meaning {
#define MEANING_ID(name) ARG_##name,
    MEANINGS(MEANING_ID) MEANING_COUNT
};

struct checked;

/* What is done for a kind of call. Any may be NULL. */
struct rules {
    void (*before)(struct checked *call);
    void (*after)(struct checked *call);    /* also if it failed */
    void (*returned)(struct checked *call); /* before that, and without the lock */
    bool local;                             /* it is not recorded, and counts as no progress */
};

/* As the tables of calls give them. */
enum shape {
    SHAPE_CALL,
    SHAPE_POLL,
    SHAPE_INIT,
    SHAPE_FINALIZE,
    SHAPE_ABORT,
    SHAPE_LOCAL,
    SHAPE_TYPE_FREE,
};

struct function {
    const char *name;
    const char *parameters[CHECK_ARGUMENTS_MAX][2]; /* type and name */
    enum shape shape;
    bool polls;

    /* From function_prepare(). */
    const struct rules *rules;
    int variant; /* for the rules' own use */
    uint32_t id; /* 0 until it is defined in the file */
    uint8_t count;
    uint8_t places[MEANING_COUNT]; /* 1 for the first argument; 0 if it has none such */
    uint8_t shown[CHECK_ARGUMENTS_MAX];
};

/* What a report says of a call. It outlasts the call. */
struct note {
    struct function *function;
    uint32_t site;
    uint32_t thread;
    uint64_t ticks;
    uint8_t count;
    int64_t arguments[CHECK_ARGUMENTS_MAX]; /* those that are shown */
};

struct memory {
    struct region reads;
    struct region writes;
};

/* The arguments of a step for a message. Its communicator is 0 if there is none to record. */
struct message {
    enum check_step step;
    uint32_t comm;
    int64_t peer;
    int64_t tag;
    int count;
    uint32_t type;
    int64_t buffered;
};

#define WATCHED_FEW 8

struct checked {
    struct function *function; /* NULL if the call is passed on unseen */
    struct checked *outer;     /* whose callback made this one */
    intptr_t *arguments;       /* the library gets them as they are left here */
    const void *caller;
    int result;
    bool starts; /* it is the first MPI_Init */
    bool noted;
    bool waits;
    bool reported;     /* that it failed */
    bool own_statuses; /* the program wanted none */
    int64_t first_operation;
    int64_t last_operation; /* below the first if it started none */
    struct memory memory;
    struct message message;
    MPI_Comm freed;
    uint32_t freed_id;
    size_t watched_count;
    struct request **watched;
    MPI_Status *statuses;

    /* These are not cleared for each call. */
    struct note note;
    struct request *few_watched[WATCHED_FEW];
    MPI_Status status;
};

#define HAS(call, meaning) ((call)->function->places[ARG_##meaning] != 0)
#define ARG(call, type, meaning) ARG_AT(call, type, ARG_##meaning)

/* NOLINTBEGIN(performance-no-int-to-ptr): the numbers were made from these very types */
#define ARG_AT(call, type, meaning) ((type)call_argument(call, meaning))
/* NOLINTEND(performance-no-int-to-ptr) */

/* 0 if the function has none such. */
static inline intptr_t call_argument(const struct checked *call, enum meaning meaning)
{
    return call->arguments[call->function->places[meaning] - 1];
}

/* Reads the parameters. */
void function_prepare(struct function *function);
bool function_is(const struct function *function, const char *name);
uint32_t function_id(struct function *function);

/* Describe the call's datatypes first. This may write records, so not while one is begun. */
const struct note *call_note(struct checked *call);
void note_put(const struct note *note);

/* Begins the CHECK_CALL record, to which steps can then be added. */
void call_record(struct checked *call);

/* Numbers an operation that the call starts, and begins its step. */
int64_t call_start_step(struct checked *call, enum check_step step, uint32_t comm);

/* Begins the last step, to which the awaited operations can be added. */
void call_wait_step(struct checked *call, enum check_step step);

/* A status, or `count` of them, in place of the program's MPI_STATUS_IGNORE; NULL on failure. */
MPI_Status *call_statuses(struct checked *call, size_t count);

/* Whether its outputs are set, as they are after a truncation too. */
bool call_took_effect(const struct checked *call);

int64_t check_rank(int rank);
int64_t check_tag(int tag);

/* Records an error, once for each place. `earlier` may be NULL. */
void check_error(enum check_signature signature, bool fatal, const struct note *note,
                 const struct note *earlier, const char *format, ...) PRINTF_LIKE(5, 6);
