/* The jobs, launches and ranks that a node has now, and the records that state them. */
#pragma once

#include "daemon/jobs/allocation.h"
#include "daemon/jobs/grant.h"
#include "daemon/jobs/usage.h"

struct job {
    struct job *next;
    struct job_sighting sighting;
    bool changed;
    bool named;   /* by its scheduler or its user; otherwise after its launch */
    bool running; /* it has a process in this tick; the caller sets it */
    bool pmu_off;
    enum family scheduler;
    char cgroup[CGROUP_PATH_SIZE];
    struct grant grant;
    struct launch *implicit; /* NULL if the job is nothing but one launch */
};

struct rank {
    struct rank *next;
    struct rank_sighting sighting;
    bool changed;
    bool by_cgroup;          /* alone: no launcher is its process's parent */
    struct process *process; /* NULL for the implicit rank */
    struct tally tally;
    struct process_ending ending; /* of the process that it began with */
};

struct launch {
    struct launch *next;
    struct launch_sighting sighting;
    struct job *job;
    bool changed;
    struct process *head; /* the outermost launcher on this node; NULL once that has ended */
    struct rank *ranks;

    /* It is named after the process of its first rank that has used most CPU. */
    const struct rank *first;
    int64_t named_cpu;
    pid_t named_pid;
};

/* `setup` is the caller's to set; the rest starts as zeros. */
struct roster {
    const struct source_setup *setup;
    struct job *jobs;        /* newest first */
    struct launch *launches; /* oldest first */
    struct job *followed;    /* while it runs */
    uint64_t stated_chunk;
};

void roster_free(struct roster *roster);

/* Starts the followed job, with its implicit launch and rank. Gives 0 or -ENOMEM. */
int roster_start_followed(struct roster *roster, const struct process *followed,
                          const struct process *command);

/*
 * Finds or starts the scheduler's job, and leaves `*job` alone if there is none. Only of a process
 * that a launcher started is the attempt known. Gives 0 or -ENOMEM.
 */
int roster_job(struct roster *roster, const struct allocation *allocation, bool launched,
               const struct process *process, struct job **job);

/*
 * Finds or starts the launch of that process. Without a `job` it is a job of its own. A step needs
 * a job, and any other launch a `head`, which if `shared` serves several users. NULL when out of
 * memory.
 */
struct launch *roster_launch(struct roster *roster, struct job *job, struct process *head,
                             bool shared, const struct process *process,
                             const struct identity *identity);

/* Gives 0, -ENOMEM, or -EEXIST and the launch's running rank of that number. */
int roster_add_rank(struct launch *launch, uint32_t number, struct process *process,
                    struct rank **rank);

/* Keeps the names of the rank and its launch current, given one of the rank's processes. */
void roster_rename(struct launch *launch, struct rank *rank, const struct process *process);

/* Gives an end to what has no process left, or to everything. */
void roster_end(struct roster *roster, int64_t now, bool everything);

/* States what is new to the chunk or has changed, and puts the ranks' values. */
void roster_state(struct roster *roster, const struct sample *sample);

/* Frees what has ended. */
void roster_sweep(struct roster *roster);
