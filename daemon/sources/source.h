/* A source of samples: a constant table of callbacks, and what the sampler hands to them. */
#pragma once

#include "base/config.h"
#include "daemon/jobs/census.h"
#include "daemon/sources/fabric.h"
#include "daemon/sources/perf/perf.h"
#include "wire/encoder.h"

#include <sys/types.h>

/* A process whose descendants are one job. */
struct follow {
    pid_t pid; /* 0 for none */
    const char *id;
    const char *name;
    bool guest; /* its user gets the samples, so other users' tasks must stay nameless */
    uid_t user; /* that user */
};

/* It outlives the sources. */
struct source_setup {
    int root; /* the folder that holds proc/ and sys/ */
    int64_t interval;
    const char *boot_id;
    struct follow follow;
    struct census *census; /* the source tasks fills it, and the sources after it read it */
    enum task_scan task_scan;
    struct perf_settings perf;
    struct fabric *fabric;                /* the source infiniband fills it, for net */
    int64_t helper_wait;                  /* how long a survey's tick waits for its helper thread */
    const struct courier_report *courier; /* what the uplink process last told; NULL without one */
    struct sd_event *event;               /* for descriptors only: its timers would not be set */
    unsigned sources;                     /* the set that is on */
    const char *agent_socket;
    int64_t run_interval_min;  /* the shortest that a job may ask for */
    struct agent_pages *pages; /* the service's, in a sampler for a guest; else NULL */
};

struct sample {
    struct encoder *encoder;
    uint64_t tick; /* from 1 */
    struct instant at;
    int64_t elapsed;    /* since the previous tick; 0 in the first */
    bool final;         /* the daemon stops after it */
    struct error *note; /* empty; a source that works with a lack says so here, in every tick */
};

struct source {
    const char *name;
    /* NULL when out of memory. It reads nothing: what can fail belongs in sample(). */
    void *(*create)(const struct source_setup *setup);
    /*
     * Puts this tick's values. After a failure it is called again in the next tick. -ENODEV says
     * that the node has nothing to measure, and it is then called only now and then. Reasons and
     * notes read "cause; what to change".
     */
    int (*sample)(void *state, const struct sample *sample, struct error *err);
    void (*destroy)(void *state);
};

#define SOURCE(name) extern const struct source name##_source;
#include "daemon/sources/source-list.h"
#undef SOURCE

/* In the order in which they are read. A set of them is 1 << index for each. */
extern const struct source *const sources[];
extern const size_t source_count;

/* The set that a list such as "cpu,net" names. NULL names all. */
int sources_parse(const char *list, unsigned *set, struct error *err);

bool sources_include(unsigned set, const struct source *source);
