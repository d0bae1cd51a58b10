/* One scrape of /metrics, which its parts write in turn. */
#pragma once

#include "collector/api/routes.h"

struct scraped_job {
    int64_t row;
    char id[JOB_TEXT_SIZE];
    char key[JOB_KEY_SIZE];
};

struct scrape {
    struct request *request;
    int64_t step;
    int64_t end;                    /* of the step whose means are given */
    struct query query;             /* its tracks, without nodes */
    ARRAY(struct scraped_job) jobs; /* those that get series, in order of row */
};

#define JOB_LABELS(job) "job_id", (job)->id, "job_key", (job)->key

/* states.c: what the collector, its nodes and its jobs are, apart from their tracks. */

void scrape_collector(struct scrape *scrape);
void scrape_nodes(struct scrape *scrape);
/* Chooses the jobs, too. Gives 0 or -ENOMEM. */
int scrape_jobs(struct scrape *scrape);

/* means.c: the tracks of the nodes that send to this collector. Gives 0, or what plan_make() does.
 */

int scrape_means(struct scrape *scrape);
