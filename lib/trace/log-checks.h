/*
 * The files that a checked rank leaves beside its log. docs/check.md describes them in prose.
 *
 *     ID.check        struct check_header, a buffer, then the records that have left the buffer
 *     ID.pulse        struct check_pulse, rewritten while the rank runs
 *     ended.LAUNCH    struct check_verdict, from `run`, when it ends a launch that is stuck
 *
 * They are in the host's byte order, and whole whenever the process is killed, as in log-format.h.
 */
#pragma once

#include "base/limits.h"

#include <inttypes.h>
#include <stdbool.h>

/* A decimal number with a bit for each enum check_signature that is on. */
#define CHECK_VARIABLE "RANKMON_CHECK"

#define CHECK_MAGIC UINT32_C(0x6b636d72) /* "rmck" */
#define CHECK_SUFFIX ".check"
#define CHECK_PULSE_SUFFIX ".pulse"
#define CHECK_VERDICT_FORMAT "ended.%016" PRIx64

// clang-format off
#define CHECK_SIGNATURES(X) \
    X(CALL_FAILED, "LOCAL:MPI:CALL_FAILED", \
      "Compare the arguments with the call's manual page.") \
    X(OVERLAP, "LOCAL:MEMORY:OVERLAP", \
      "Complete the earlier operation first, use another buffer, or pass MPI_IN_PLACE.") \
    X(MODIFICATION, "LOCAL:MEMORY:ILLEGAL_MODIFICATION", \
      "Leave the buffer alone until a wait or a test has completed the request.") \
    X(REQUEST_NOT_FREED, "LOCAL:REQUEST:NOT_FREED", \
      "Wait for each request, and free persistent ones with MPI_Request_free.") \
    X(PREMATURE_FREE, "LOCAL:REQUEST:PREMATURE_FREE", \
      "Complete the request with a wait or a test, after MPI_Cancel if it is not wanted.") \
    X(ILLEGAL_CALL, "LOCAL:REQUEST:ILLEGAL_CALL", \
      "Start only inactive persistent requests, and complete each request once.") \
    X(TYPE_NOT_FREED, "LOCAL:DATATYPE:NOT_FREED", \
      "Call MPI_Type_free for each datatype that is made.") \
    X(INSUFFICIENT_BUFFER, "LOCAL:BUFFER:INSUFFICIENT_BUFFER", \
      "Attach room for all unreceived messages: MPI_Pack_size plus MPI_BSEND_OVERHEAD each.") \
    X(EXIT_EARLY, "LOCAL:EXIT:BEFORE_MPI_FINALIZE", \
      "Call MPI_Finalize on every way out, or MPI_Abort after a failure.") \
    X(EXIT_SIGNAL, "LOCAL:EXIT:SIGNAL", \
      "Look for a core file, or at the memory and time limits if the rank was killed.") \
    X(PENDING, "GLOBAL:MSG:PENDING", \
      "Receive each message, with the sender's communicator and tag.") \
    X(MESSAGE_TYPES, "GLOBAL:MSG:DATATYPE:MISMATCH", \
      "Receive the basic types that are sent, in their order, with room for all.") \
    X(OPERATION, "GLOBAL:COLLECTIVE:OPERATION_MISMATCH", \
      "All ranks of a communicator must call its collectives in the same order.") \
    X(ROOT, "GLOBAL:COLLECTIVE:ROOT_MISMATCH", "All ranks must name the same root.") \
    X(SIZE, "GLOBAL:COLLECTIVE:SIZE_MISMATCH", \
      "In a collective, each rank must receive exactly as much as is sent to it.") \
    X(COLLECTIVE_TYPES, "GLOBAL:COLLECTIVE:DATATYPE:MISMATCH", \
      "Both sides must give the same basic types, in the same order.") \
    X(REDUCTION, "GLOBAL:COLLECTIVE:REDUCTION_OPERATION_MISMATCH", \
      "All ranks must name the same operation.") \
    X(HARD, "GLOBAL:DEADLOCK:HARD", \
      "Match each call, and reorder them or use MPI_Sendrecv or non-blocking calls.") \
    X(NO_PROGRESS, "GLOBAL:DEADLOCK:NO_PROGRESS", \
      "Look at the ranks that do not wait; if they need so long, raise --deadlock-timeout.") \
    X(POTENTIAL, "GLOBAL:DEADLOCK:POTENTIAL", \
      "It can hang with larger messages. Post the receives first, or use MPI_Sendrecv.")
// clang-format on

enum check_signature {
#define CHECK_SIGNATURE_ID(id, ...) CHECK_##id,
    CHECK_SIGNATURES(CHECK_SIGNATURE_ID) CHECK_SIGNATURE_COUNT
};

#define CHECK_BIT(signature) (UINT32_C(1) << (signature))

static inline const char *check_signature_name(enum check_signature signature)
{
#define CHECK_SIGNATURE_NAME(id, name, advice) name,
    static const char *const names[] = {CHECK_SIGNATURES(CHECK_SIGNATURE_NAME)};

    return names[signature];
}

enum {
    CHECK_THREADED = 1, /* MPI_THREAD_MULTIPLE */
    CHECK_CUT = 2,      /* at the cap or a full disk: only errors follow, if anything */
    CHECK_BLIND = 4,    /* it has communicated by calls that are not understood */
};

/* The first `written` bytes of records follow the buffer; the rest, to `length`, are in it. */
struct check_header {
    uint32_t magic;
    uint32_t version;
    uint32_t checks;
    uint32_t flags;
    uint64_t written;
    uint64_t length;
    uint8_t buffer[CHECK_BUFFER_SIZE];
};

struct check_pulse {
    uint64_t launch;
    uint64_t length;   /* of its records; if it is still, they can all be read from other hosts */
    uint64_t progress; /* rises with each call that is no empty poll */
    uint64_t beats;    /* rises every CHECK_PULSE_TICKS while it waits, to show that it lives */
    int32_t rank;
    int32_t size;
    uint32_t still;     /* it has made no progress for CHECK_STILL_TICKS */
    uint32_t waiting;   /* it is in a call that blocks, other than MPI_Finalize, or it polls */
    uint64_t finalized; /* so this is its last */
};

/* Whatever the ranks did after these lengths comes of being ended. */
struct check_verdict {
    int64_t timeout;    /* that ran out, or 0 if the deadlock was proved */
    uint64_t lengths[]; /* by rank; 0 if it was not still */
};

/*
 * A record is a word of CHECK_HEAD(), then signed varints, and texts as base/buf.h writes them.
 * Functions, sites, types, communicators and operations are numbered from 1 within each rank.
 *
 * A note tells of a call: function, site, thread, ticks, the number of arguments, and these.
 * Blocks are their number, then a count and a type for each. One block stands for all peers'.
 */
enum check_record {
    CHECK_FUNCTION = 1, /* name, then enum check_shown and name of each parameter */
    CHECK_SITE,         /* address in its file, log_file_stamp(), path */
    CHECK_TYPE,         /* enum check_type, size, name, then count and type of each part */
    CHECK_COMM,         /* function, parent or 0, tag, own rank, group, remote group; from 3 */
    CHECK_ERROR,        /* signature, whether it ends the rank, text, then notes */
    CHECK_CALL,         /* a note, then steps */
    CHECK_RETURN,       /* from a call that waited: thread, ticks */
    CHECK_DONE,         /* operations that a test, or a wait for any, found complete */
    CHECK_OUTCOME,      /* operation, enum check_outcome, and its fields */
    CHECK_POLLING,      /* the note of a poll that the rank is repeating in vain */
    CHECK_FINALIZING,   /* a note; the program's callbacks have run */
};

#define CHECK_SIZE_BITS 24
#define CHECK_HEAD(kind, size) ((uint32_t)(kind) << CHECK_SIZE_BITS | (uint32_t)(size))

/* An operation's step starts with its kind, its number and its communicator. */
enum check_step {
    CHECK_SEND = 1,   /* peer, tag, count, type, bytes of the attached buffer: taken, and in all */
    CHECK_RECEIVE,    /* peer, tag, count, type */
    CHECK_PROBE,      /* likewise, with a count and a type of 0 */
    CHECK_COLLECTIVE, /* enum check_pattern, root, reduction, blocks sent, blocks received */
    CHECK_WAIT_ALL,   /* operations, to the end of the record; none if it waits for other things */
    CHECK_WAIT_ANY,
};

enum check_outcome {
    CHECK_MATCHED, /* a wildcard: source, tag */
    CHECK_VOID,    /* refused or cancelled */
    CHECK_UNSURE,  /* cancelled and freed, so that it may or may not have taken a message */
    CHECK_FILLED,  /* the receive of a matched probe: count, type, note */
};

enum check_pattern {
    CHECK_NO_DATA,
    CHECK_NEIGHBOURS, /* it need not wait for all members, and its blocks are not given */
    CHECK_TO_ROOT,
    CHECK_FROM_ROOT,
    CHECK_TO_ALL,
};

enum check_type {
    CHECK_BASIC,
    CHECK_DERIVED,
    CHECK_UNTYPED, /* MPI_PACKED, and what cannot be decoded: only its size counts */
};

/* How an argument is shown. Types and communicators are their numbers, or 0 if unknown. */
enum check_shown {
    CHECK_SHOW_NUMBER,
    CHECK_SHOW_RANK,
    CHECK_SHOW_TAG,
    CHECK_SHOW_ADDRESS,
    CHECK_SHOW_TYPE,
    CHECK_SHOW_COMM,
    CHECK_SHOW_REDUCTION,
    CHECK_SHOW_NOT,
};

/* MPI's constants, whose own values differ between libraries. */
#define CHECK_ANY (-(INT64_C(1) << 32)) /* source or tag */
#define CHECK_NULL (CHECK_ANY - 1)      /* MPI_PROC_NULL, or a null handle */
#define CHECK_IS_ROOT (CHECK_ANY - 2)
#define CHECK_IN_PLACE (CHECK_ANY - 3)

/* A reduction is one of these from 1, or minus the site of the program's function, or 0. */
// clang-format off
#define CHECK_REDUCTIONS(X) \
    X(MAX) X(MIN) X(SUM) X(PROD) X(LAND) X(BAND) X(LOR) X(BOR) X(LXOR) X(BXOR) X(MAXLOC) \
    X(MINLOC) X(REPLACE) X(NO_OP)
// clang-format on
