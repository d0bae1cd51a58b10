/* Limits, as in lib/base/limits.h, under a heading. */

/* The findings that are kept of ended jobs */
#define VERDICTS_PERIOD SEC            /* between looks at the queue; a job waits one or two */
#define VERDICTS_RETRY (10 * SEC)      /* after a failure */
#define VERDICTS_BATCH 64              /* jobs in one commit */
#define VERDICTS_BATCH_TIME (250 * MSEC)
#define VERDICTS_NICE 15
#define VERDICTS_SAMPLES_KEPT 0.99     /* with less of a job's samples left, its findings stay */
#define SLOW_NODES_WINDOW (7 * 24 * 60 * MINUTE)
#define SLOW_NODES_JOBS_DEFAULT 2
#define SLOW_NODES_CULPRITS 3
