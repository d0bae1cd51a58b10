/*
 * What held a launch's ranks up in each step, and how much of that the launch as a whole lost.
 * A delay costs the launch only as far as it made its slowest rank slower.
 */
#pragma once

#include "analysis/report.h"

enum cause {
    /* These keep a rank from a CPU, inside MPI or not. */
    CAUSE_OTHERS,
    CAUSE_STOLEN,
    CAUSE_OWN,
    CAUSE_QUOTA,
    CAUSE_UNKNOWN,
    /* These take the place of its work. */
    CAUSE_IO,
    CAUSE_MEMORY,
    CAUSE_COUNT
};

/* One rank's seconds in one step. */
struct split {
    double sampled;
    double mpi;
    double running; /* these four add up to about `sampled` */
    double waiting;
    double blocked;
    double asleep;
    double delay[CAUSE_COUNT];
    double delayed; /* by all causes */
    double work;    /* outside MPI and not delayed; without the agent, running */
};

struct step_delays {
    double length; /* the most that any rank has samples for */
    double lost;   /* to all causes; a detector adds what it explains in another way */
    double cost;   /* of a second of delay, among the longest of each cause */
    double longest[CAUSE_COUNT]; /* of any rank, as far as it mattered */
    double slack;                /* the least time in MPI of any rank */
    double together;             /* that all ranks would have spent in MPI without the delays */
    double work_most;
    double work_mean;
};

struct delays {
    const struct report_input *input;
    const struct input_launch *launch;
    bool has_mpi; /* most ranks had the agent */
    struct rank_habit *habits;
    struct step_delays *steps;
    double *scratch; /* one for each step, for a detector's own use */
};

/* Gives 0 or -ENOMEM. Free it after a failure too. */
int delays_find(const struct report_input *input, const struct input_launch *launch,
                struct delays *delays);
void delays_free(struct delays *delays);

/* Of the rank at that place among the launch's. */
struct split delays_split(const struct delays *delays, size_t place, size_t step);
/* The same, summed over all steps. */
struct split delays_total(const struct delays *delays, size_t rank);

/* From 0 for a rank that had time to spare in the step, to 1 for the one that set the pace. */
double delays_urgency(const struct delays *delays, const struct split *split, size_t step);

/* Puts what each step lost to the cause into `scratch`, and gives the sum. */
double delays_lost_to(struct delays *delays, enum cause cause);

/* Whether a loss is worth a finding: it is that share of the launch, and no trifle. */
bool inquiry_weighs(const struct inquiry *inquiry, double lost, enum threshold share);

/* Adds a finding that lost `scratch` in each step, over the time in which it lost most of that. */
struct finding *inquiry_add_loss(struct inquiry *inquiry, enum finding_kind kind);

/* The ranks that had at least half as much of something as the one with most. */
struct chief {
    const struct input_rank *rank; /* that one; NULL if none had any */
    size_t place;
    double amount;
};

typedef double rank_amount(const struct delays *delays, size_t rank, const void *data);

struct chief finding_add_chiefs(struct finding *finding, const struct delays *delays,
                                rank_amount *amount, const void *data);
/* The same, by how long the cause delayed each. */
struct chief finding_add_delayed(struct finding *finding, const struct delays *delays,
                                 enum cause cause);

/* All of these in one: a finding with its span and its ranks, or NULL if the cause cost little. */
struct finding *inquiry_add_cause(struct inquiry *inquiry, enum finding_kind kind, enum cause cause,
                                  enum threshold share, struct chief *chief);

/* Begins the summary, as in "rank 3 on n1 lost 4.0 s"; of several ranks, "up to 4.0 s each". */
void finding_tell_delay(struct finding *finding, const char *verb, const struct chief *chief);

/* Ends the summary's sentence with what is known of the other ranks' waiting for the chief. */
void finding_tell_waiting(struct finding *finding, const struct delays *delays,
                          const struct chief *chief);
