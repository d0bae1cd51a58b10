/*
 * What a job tells its node's daemon: the memory that a rank's agent shares, and the requests on
 * the daemon's agent socket. All of it is in the host's byte order, and the daemon trusts none.
 */
#pragma once

#include "base/limits.h"

#include <stdbool.h>
#include <sys/types.h>

#define LIVE_MAGIC UINT32_C(0x31766c72)             /* "rlv1"; another layout takes another */
#define LIVE_SOCKET_VARIABLE "RANKMON_AGENT_SOCKET" /* the service's, if it is not the default */
#define LIVE_JOB_VARIABLE "RANKMON_JOB"             /* the id of the run that a process is in */
#define LIVE_SOCKET_DEFAULT "/run/rankmond/agent.sock"
#define LIVE_SOCKET_NONE "none"
#define LIVE_ADDRESS_SIZE 108

/* One thread's, alone in a cache line. A later thread goes on where it ended. */
struct live_thread {
    /*
     * Twice the ticks spent in calls. During a call it is odd, and lacks twice the present ticks.
     * So one load gives the time up to now, whatever the thread is doing.
     */
    uint64_t account;
    uint64_t entered; /* these five describe the latest call */
    uint32_t call;
    uint32_t comm; /* 0 if the next two are not known; 1 for any that holds every rank */
    int32_t peer;  /* a rank of the world; it and the tag are negative for any or none */
    int32_t tag;
    uint64_t due; /* the ticks at which the agent next calls getrusage() */
    uint64_t unused[3];
};

enum live_usage {
    LIVE_USAGE_TIME, /* microseconds since the agent was loaded */
    LIVE_UTIME,
    LIVE_STIME,
    LIVE_MAXRSS,
    LIVE_MINFLT,
    LIVE_MAJFLT,
    LIVE_INBLOCK,
    LIVE_OUBLOCK,
    LIVE_NVCSW,
    LIVE_NIVCSW,
    LIVE_USAGE_COUNT
};

struct live_page {
    uint64_t launch; /* the same in all ranks of one MPI_COMM_WORLD */
    uint32_t rank;
    uint32_t size;
    uint64_t started; /* the ticks at which MPI_Init returned */
    uint32_t cycles;  /* 1: ticks count cycles; 0: they are monotonic nanoseconds */
    uint32_t finalized;
    uint32_t threads;       /* places that have been used */
    uint32_t usage_version; /* odd while `usage` is written */
    int64_t usage[LIVE_USAGE_COUNT];
    uint64_t finalizing; /* the ticks at which MPI_Finalize was called, or 0 */
    struct live_thread thread[LIVE_THREADS_MAX];
    char calls[LIVE_CALLS_MAX][LIVE_CALL_NAME_SIZE];
};

_Static_assert(sizeof(struct live_page) % 64 == 0, "each thread has a cache line of its own");

enum live_kind {
    LIVE_OFFER = 1, /* with a sealed memfd that holds a struct live_page */
    LIVE_SAMPLE,    /* answered by a struct live_answer, and then by a frame file in pieces */
    LIVE_STOP,      /* ends what this process asked for with LIVE_SAMPLE */
};

/* The one message of a connection. The fields after `kind` are for LIVE_SAMPLE. */
struct live_request {
    uint32_t magic;
    uint32_t kind;
    int64_t interval;
    int64_t follow; /* a process of the same user */
    char id[JOB_TEXT_SIZE];
    char name[JOB_TEXT_SIZE];
};

struct live_answer {
    int64_t interval; /* that was granted; 0 for a refusal */
    char refusal[REASON_SIZE];
};

/* The abstract address of something that there is one of for each user, host and `id`. */
char *live_address(char address[LIVE_ADDRESS_SIZE], const char *what, const char *id);

/* The service's socket, or NULL if it is not to be used. */
const char *live_service_socket(void);

/* A socket that listens at a path or an "@" address, and does not block; or a negative errno. */
int live_listen(const char *address);

/*
 * Connects without waiting, and gives a socket that does not block. The listener must be root,
 * this user, or the owner of the socket's folder; else it gives -EPERM.
 */
int live_connect(const char *address);

/* Sends the request, with `fd` unless that is negative, and gives the connection. */
int live_ask(const char *address, const struct live_request *request, int fd);

/* Whether there is something to read within that time. */
bool live_await(int fd, int64_t timeout);
