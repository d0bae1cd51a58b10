/* Limits, as in lib/base/limits.h, under a heading. */

/* /metrics */
#define METRICS_STEP_DEFAULT (30 * SEC)
#define METRICS_STEP_MAX (10 * MINUTE)
#define METRICS_DELAY (2 * SEC) /* past an interval, for samples to be sent and committed */
#define METRICS_JOBS_MAX 5000   /* that get series; those on the most nodes come first */
#define METRICS_NODES_AT_ONCE 32
#define METRICS_LABEL_SIZE 1024

#define LAUNCH_START_NEAR (60 * MSEC) /* after its first rank's start, a trace begins with it */
#define TRACE_UNWIND_MAX 4096         /* calls that one leave out of turn can end */
