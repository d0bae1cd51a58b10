/*
 * The files that the agent leaves in its folder. docs/agent.md describes them in prose.
 *
 *     ID.rank            struct log_summary, then definitions
 *     ID.N.events        struct log_events, a buffer, then the records of one thread after another
 *     ID.N.digest        struct log_digest: the records that were counted instead of kept
 *     plain.HOST         a byte for each process without MPI that asked for a log
 *     note1.KIND.SUBJECT empty: something was not traced
 *
 * The structs are in the host's byte order, and mapped by the running process. Every length in
 * them is stored after the bytes that it counts, so the files are whole whenever it is killed.
 * A change to anything here needs a new LOG_VERSION, except a new kind of note.
 */
#pragma once

#include "base/hash.h"
#include "trace/log-ending.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

/* The agent's settings. rankmon-agent(7) describes them. */
#define AGENT_DIR_VARIABLE "RANKMON_TRACE_DIR"
#define AGENT_SIZE_VARIABLE "RANKMON_TRACE_SIZE"
#define AGENT_STATS_VARIABLE "RANKMON_STATS"
#define AGENT_CPU_TIME_VARIABLE "RANKMON_CPU_TIME"
#define AGENT_TIMER_VARIABLE "RANKMON_TIMER"
#define AGENT_INCLUDE_VARIABLE "RANKMON_INCLUDE"
#define AGENT_EXCLUDE_VARIABLE "RANKMON_EXCLUDE"
#define AGENT_FOLD_VARIABLE "RANKMON_FOLD"
#define AGENT_THROTTLE_VARIABLE "RANKMON_THROTTLE"
#define AGENT_THROTTLE_BELOW_VARIABLE "RANKMON_THROTTLE_BELOW"
#define AGENT_PATTERN_SEPARATOR ';'

#define LOG_VERSION 1
#define LOG_SUMMARY_MAGIC UINT32_C(0x6b726d72) /* "rmrk" */
#define LOG_EVENTS_MAGIC UINT32_C(0x76656d72)  /* "rmev" */
#define LOG_DIGEST_MAGIC UINT32_C(0x67646d72)  /* "rmdg" */
#define LOG_SUMMARY_SUFFIX ".rank"
#define LOG_EVENTS_FORMAT "%s.%u.events"
#define LOG_DIGEST_FORMAT "%s.%u.digest"

/* A note has only a name, which a full disk usually still has room for. */
#define LOG_NOTE_PREFIX "note1."
#define LOG_NOTE_OTHER_MPI "other-mpi"     /* the subject is the MPI library */
#define LOG_NOTE_NO_BACK_END "no-back-end" /* the back end that could not be loaded */
#define LOG_NOTE_NO_CHECKER "no-checker"   /* likewise, the library that checks calls */
#define LOG_NOTE_NO_LOG "no-log"           /* the program, whose summary could not be made */
#define LOG_NOTE_BAD_SIZE "bad-size"       /* the program, which used the default size */
#define LOG_NOTE_BAD_SETTING "bad-setting" /* the variable, whose default was used */
#define LOG_NOTE_TOO_MANY "too-many"       /* what a process or a host had too many of */
#define LOG_NOTE_THROTTLED "throttled"     /* the program, some of whose routines were */
#define LOG_NOTE_NO_NAMES "no-names"       /* the library that patterns need, which did not load */

/* An ID has 16 hexadecimal digits, of which the top ones are those of the hash of the host's name.
 */
#define LOG_ID_HOST_MASK UINT64_C(0xffff000000000000)

/* The timer's ticks and the kernel's clocks, read together. */
struct log_anchor {
    uint64_t ticks;
    int64_t monotonic;
    int64_t realtime;
};

/* Who the process is. MPI_Init sets its launch, rank and size. Texts are padded with zeros. */
struct log_identity {
    uint32_t magic;
    uint32_t version;
    uint64_t launch; /* the same in all ranks of one MPI_COMM_WORLD */
    int32_t rank;    /* without MPI, the launcher's number for the process, or 0 */
    int32_t size;    /* 0 without MPI */
    int32_t pid;
    uint32_t cycles;         /* 1: ticks count cycles; 0: they are monotonic nanoseconds */
    struct log_anchor first; /* before its first event */
    int64_t age;             /* of the process at that moment, in nanoseconds */
    char boot[40];
    char host[256];
    char name[64];
};

/* One live thread's totals, alone in a cache line. A later thread goes on where it ended. */
struct log_totals {
    uint64_t calls;
    uint64_t mpi_ticks;
    uint64_t entered; /* after `returned` while the thread is in a call */
    uint64_t returned;
    uint64_t unused[4];
};

#define LOG_TOTALS_COUNT 500 /* and so the most threads at a time, and the most event files */

enum log_stop {
    LOG_STOP_NONE,
    LOG_STOP_CAP,  /* later records are only counted */
    LOG_STOP_DISK, /* later records are lost */
};

struct log_summary {
    struct log_identity identity;
    uint64_t checksum;           /* of the identity */
    struct log_anchor latest[2]; /* written in turn, so that one is always whole */
    uint32_t threads;            /* how many event files were begun */
    uint8_t latest_index;
    uint8_t finalized; /* 1 once MPI_Finalize has returned */
    uint16_t stop;     /* enum log_stop */
    uint64_t stop_ticks;
    int64_t cpu_time;          /* -1 until the process ends, aborts or finalizes */
    uint64_t definitions_size; /* of what follows this struct */
    struct log_ending ending;
    uint64_t stop_error; /* the errno behind LOG_STOP_DISK */
    uint64_t unused[28];
    struct log_totals totals[LOG_TOTALS_COUNT];
};

_Static_assert(sizeof(struct log_summary) == 32768, "the summary's layout is a stored format");

static inline uint64_t log_checksum(const struct log_identity *identity)
{
    uint64_t words[sizeof(*identity) / sizeof(uint64_t)];
    uint64_t hash = 0;

    memcpy(words, identity, sizeof(words));
    for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
        hash = hash_number(hash, words[i]);
    return hash;
}

/*
 * A definition is a byte of its kind, then varints and texts as base/buf.h writes them. One or more
 * stand in a frame, which starts with its size. The regions of MPI are numbered from 0, and
 * communicators from 1, in the order of their definitions; the rest say their numbers.
 *
 * A group lists ranks of MPI_COMM_WORLD: its size, then runs of (signed step, count), from rank 0.
 */
enum log_definition {
    LOG_DEFINE_REGION = 1, /* role, name */
    LOG_DEFINE_SETTINGS,   /* LOG_WITH_ bits */
    LOG_DEFINE_NAME,       /* number, enum log_name_kind, role, text */
    LOG_DEFINE_FUNCTION,   /* number, address */
    LOG_DEFINE_THROTTLED,  /* number */
    LOG_DEFINE_OBJECT,     /* load bias, first address, end, log_file_stamp(), path */
    LOG_DEFINE_COMM,      /* key, parent or 0, verb, group, remote group (empty if there is none) */
    LOG_DEFINE_COMM_NAME, /* communicator, name */
    LOG_DEFINE_THREAD,    /* thread, LWP, ticks at its start */
    LOG_DEFINE_THREAD_END, /* thread, ticks */
    LOG_DEFINE_IO_HANDLE,  /* handle, paradigm, origin, communicator, key, access mode, name */
    /* Kinds from 32 belong to translators: see assemble-translator.h. */
};

enum {
    LOG_WITH_CYCLES = 1,
    LOG_WITH_CPU_TIME = 2,
    LOG_WITH_STATISTICS_ONLY = 4,
};

/* Functions and names share the numbers from LOG_MPI_REGIONS to LOG_NAMES_MAX. */
#define LOG_MPI_REGIONS 1024
#define LOG_NAMES_MAX 32768

enum log_name_kind {
    LOG_NAME_NONE,
    LOG_NAME_MPI,
    LOG_NAME_FUNCTION,
    LOG_NAME_REGION, /* of the public interface, as are markers and counters */
    LOG_NAME_IO_CALL,
    LOG_NAME_MARKER,
    LOG_NAME_COUNTER,
    LOG_NAME_KIND_COUNT
};

/* Tells a program's file from the one that a later build has put in its place. */
static inline uint64_t log_file_stamp(const char *path)
{
    struct stat status;

    return stat(path, &status) < 0
               ? 0
               : hash_number((uint64_t)status.st_size, (uint64_t)status.st_mtime);
}

enum log_io_paradigm {
    LOG_IO_POSIX,
    LOG_IO_MPI,
    LOG_IO_PARADIGM_COUNT
};

/* A handle's origin has these bits. */
enum {
    LOG_IO_INHERITED = 1, /* it was open when it was first seen */
    LOG_IO_NO_FILE = 2,   /* a socket or a pipe */
};

/* The values are OTF2's, as are those of access modes, flags and whence in the records. */
enum log_io_operation {
    LOG_IO_READ,
    LOG_IO_WRITE,
    LOG_IO_FLUSH,
};

enum {
    LOG_IO_NON_BLOCKING = 1,
    LOG_IO_COLLECTIVE = 2,
};

/* These two need no definition. */
enum {
    LOG_COMM_WORLD = 1,
    LOG_COMM_SELF,
};

enum log_role {
    LOG_ROLE_FUNCTION,
    LOG_ROLE_POINT_TO_POINT,
    LOG_ROLE_BARRIER,
    LOG_ROLE_ONE_TO_ALL,
    LOG_ROLE_ALL_TO_ONE,
    LOG_ROLE_ALL_TO_ALL,
    LOG_ROLE_COLLECTIVE,
    LOG_ROLE_RMA,
    LOG_ROLE_FILE_IO,
    LOG_ROLE_FILE_IO_METADATA,
    LOG_ROLE_COUNT
};

/* The values are OTF2's. */
enum log_operation {
    LOG_BARRIER,
    LOG_BCAST,
    LOG_GATHER,
    LOG_GATHERV,
    LOG_SCATTER,
    LOG_SCATTERV,
    LOG_ALLGATHER,
    LOG_ALLGATHERV,
    LOG_ALLTOALL,
    LOG_ALLTOALLV,
    LOG_ALLTOALLW,
    LOG_ALLREDUCE,
    LOG_REDUCE,
    LOG_REDUCE_SCATTER,
    LOG_SCAN,
    LOG_EXSCAN,
    LOG_REDUCE_SCATTER_BLOCK,
    LOG_OPERATION_COUNT
};

enum log_root {
    LOG_ROOT_NONE,
    LOG_ROOT_SELF,       /* MPI_ROOT */
    LOG_ROOT_THIS_GROUP, /* MPI_PROC_NULL */
    LOG_ROOT_RANK,       /* plus the root's rank */
};

/*
 * A record is LOG_HEAD(kind, number of fields), the ticks since the record before, and these, all
 * varints.
 */
enum log_record_kind {
    LOG_ENTER = 1,         /* region */
    LOG_LEAVE,             /* none */
    LOG_POLLS,             /* region, count, ticks inside the calls, ticks that the run spans */
    LOG_SEND,              /* communicator, peer, tag, bytes */
    LOG_RECEIVE,           /* communicator, peer, tag, bytes; after LOG_MATCHED, its request too */
    LOG_COLLECTIVE,        /* communicator, root, operation, bytes sent, bytes received */
    LOG_SEND_POSTED,       /* communicator, peer, tag, bytes, request */
    LOG_SEND_DONE,         /* request */
    LOG_RECEIVE_POSTED,    /* request */
    LOG_RECEIVE_DONE,      /* communicator, peer, tag, bytes, request */
    LOG_COLLECTIVE_POSTED, /* request */
    LOG_COLLECTIVE_DONE,   /* as LOG_COLLECTIVE, then the request */
    LOG_CANCELLED,         /* request */
    LOG_CPU_TIME,          /* of the thread in nanoseconds, for the next LOG_ENTER or LOG_LEAVE */
    LOG_THREAD,            /* thread, LWP: whose records follow */
    LOG_THREAD_END,        /* none */
    LOG_MARKER,            /* name */
    LOG_COUNTER,           /* name, the bits of a double with its bytes reversed */
    LOG_PAUSE,             /* 1, or 0 to resume */
    LOG_TRAFFIC,           /* communicator, peer, bytes sent, bytes received: for statistics only */
    LOG_IO_CREATE,         /* handle, access mode, creation flags, status flags */
    LOG_IO_DESTROY,        /* handle */
    LOG_IO_DELETE,         /* handle, which stands for its file */
    LOG_IO_SEEK,           /* handle, zigzag(offset), whence, new position */
    LOG_IO_BEGIN,          /* handle, operation, flags, bytes asked for, id */
    LOG_IO_ISSUED,         /* handle, id */
    LOG_IO_COMPLETE,       /* handle, bytes, id, operation */
    LOG_IO_CANCELLED,      /* handle, id */
    LOG_MATCHED,           /* request: a probe has taken the message for that later receive */
    /* Kinds from 64 belong to translators. */
    LOG_RECORD_KIND_END = 128
};

#define LOG_FIELDS_MAX 7
#define LOG_HEAD(kind, fields) ((uint64_t)(kind) * (LOG_FIELDS_MAX + 1) + (fields))
#define LOG_RECORD_SIZE_MAX (2 + 10 * (1 + LOG_FIELDS_MAX))
#define LOG_POLL_REGIONS 8

/* The run of empty polls that a thread is in. It becomes one LOG_POLLS record for each region. */
struct log_polls {
    uint64_t start;
    uint64_t end;
    uint64_t count; /* of regions; 0 outside a run */
    struct log_poll {
        uint64_t region;
        uint64_t count;
        uint64_t ticks;
    } regions[LOG_POLL_REGIONS];
};

/* The first `written` bytes of records follow the buffer; the rest, to `length`, are in it. */
struct log_events {
    uint32_t magic;
    uint32_t version;
    int32_t unused;
    uint32_t buffer_size;
    uint64_t written;
    uint64_t length;
    struct log_polls polls;
    uint64_t digested; /* 1: the records after `written` go to a digest, and not to the file */
    uint8_t buffer[];
};

_Static_assert(sizeof(struct log_events) == 256, "the header's layout is a stored format");
