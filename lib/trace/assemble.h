/*
 * From the agent's logs to an OTF2 archive.
 *
 * A job is traced by starting it with AGENT_LIBRARY in LD_PRELOAD and AGENT_DIR_VARIABLE naming an
 * existing folder by its absolute path. When it has ended, log_folder_scan() tells what ran, and
 * assemble_launch() writes the trace. Times are wall-clock nanoseconds.
 */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "trace/log-ending.h"
#include "trace/log-reader.h"

#include <stdbool.h>
#include <sys/types.h>

#define AGENT_LIBRARY "librankmon-agent.so" /* in PKGLIBDIR */

struct assemble_ending {
    enum log_ending_kind kind;
    int code;
    char text[ENDING_TEXT_SIZE]; /* as in "exited with status 0"; empty if nothing is known */
    bool has_status;
    int status;   /* as a shell gives it, or MPI_Abort's code */
    bool orderly; /* with status 0, and after MPI_Finalize if it used MPI */
};

/* `unfinalized` is for a process that called MPI_Init and not MPI_Finalize. */
struct assemble_ending assemble_ending(enum log_ending_kind kind, int code, bool unfinalized);

/* A process, as an archive describes it. */
struct assemble_process {
    int rank;
    pid_t pid;
    char host[NODE_NAME_SIZE];
    char name[TASK_NAME_SIZE];
    int64_t start;
    int64_t end;
    struct assemble_ending ending;
};

/* What the caller knows of the whole job. The archive's span covers it, and every event. */
struct assemble_job {
    const char *text; /* becomes the property RANKMON::JOB */
    int64_t start;
    int64_t end;
};

/* A marker that is not in the log, for a rank's first thread. */
struct log_mark {
    int64_t time;
    char *text;
};

struct log_rank {
    struct assemble_process process; /* if it was killed, it ends when it was last seen */
    int64_t cpu_time;                /* of all its threads; -1 if it was killed */
    int64_t mpi_time;                /* inside MPI calls, between MPI_Init and MPI_Finalize */
    uint64_t calls;
    bool capped;    /* its events end at the size cap; the totals above do not */
    bool disk_full; /* likewise, because a log could not grow */
    int log_error;  /* why it could not: an errno */
    bool finalized; /* it returned from MPI_Finalize */
    bool in_call;   /* it was inside an MPI call when it was last seen */

    /* For assemble_launch(). */
    char *stem; /* the path of its files, without their endings */
    struct log_clock clock;
    uint32_t threads;
    int64_t stop;                 /* when its events ended, if it is capped or the disk was full */
    ARRAY(struct log_mark) marks; /* in order of time; the folder frees them */
};

/* The processes of one MPI_COMM_WORLD, or all those without MPI. */
struct log_launch {
    uint64_t id;
    int size; /* above ranks.count if some ranks left no log */
    int64_t start;
    int64_t end;
    ARRAY(struct log_rank) ranks; /* in order of rank; never empty */
    ARRAY(log_steps) steps;       /* that its ranks' clocks point to */
};

struct log_folder {
    ARRAY(struct log_launch) launches; /* in order of start; none if nothing was traced */
    ARRAY(char *) warnings;            /* for the user: what was not traced, and why */
    bool newer;                        /* some logs were left out for their format */
};

/* Reads what the agent left in a folder. Damaged files give warnings, not a failure. */
int log_folder_scan(const char *path, struct log_folder **folder, struct error *err);
void log_folder_free(struct log_folder *folder);
DEFINE_AUTO(struct log_folder *, log_folder_free)

/*
 * A rank that is killed cannot say when, and may have been silent in one call for long. A caller
 * who knows that it still lived at `time` says so here, and its end and its MPI time follow.
 */
void log_rank_extend(struct log_launch *launch, struct log_rank *rank, int64_t time);

/*
 * Both write traces.otf2, traces.def and traces/ into the existing folder `out`, which must hold
 * none of them. On failure they leave none of them.
 */

/* Writes a launch with its events, ranks side by side, in memory that does not grow with them. */
int assemble_launch(const struct log_launch *launch, const struct assemble_job *job,
                    const char *out, struct error *err);

/* Writes an archive without MPI events for one or more processes, given in order of rank. */
int assemble_processes(const struct assemble_process *processes, size_t count,
                       const struct assemble_job *job, const char *out, struct error *err);
