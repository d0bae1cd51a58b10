/* What the parts of `rankmon stacks` share. */
#pragma once

#include "base/array.h"
#include "base/json.h"
#include "base/map.h"

struct stacks_rank {
    int launch;
    int rank;
    pid_t pid;
    char node[NODE_NAME_SIZE];
};

/* The ranks of one node. */
struct stacks_node {
    const struct stacks_rank *ranks; /* in order of pid */
    size_t count;
};

struct stacks {
    const char *shell; /* NULL to try srun and then ssh */
    int64_t timeout;
    bool full;

    char job[JOB_TEXT_SIZE];
    char allocation[JOB_TEXT_SIZE]; /* its id in Slurm, if it may have one */
    uid_t uid;
    ARRAY(struct stacks_rank) ranks; /* by node and then by pid */

    json_t *merged;    /* as --json gives "stacks" */
    struct map alike;  /* those, by the hash of their frames */
    json_t *unreached; /* and "unreached" */
};

/* stacks-nodes.c */

/* Runs rankmon-threads on the nodes, several at once, and merges what it prints. */
int stacks_visit_nodes(struct stacks *stacks, struct error *err);

/* stacks-merge.c */

/* Gives 1 if `lines` holds a whole answer, which it then merges; 0 if not; or -ENOMEM. */
int stacks_merge(struct stacks *stacks, const struct stacks_node *node, FILE *lines);
int stacks_miss_node(struct stacks *stacks, const struct stacks_node *node, const char *reason);

/* stacks-print.c */

/* Puts the ranks' main threads first, and everything in order of rank. Gives 0 or -ENOMEM. */
int stacks_sort(struct stacks *stacks);
void stacks_print(const struct stacks *stacks);
void stacks_warn(const struct stacks *stacks);
