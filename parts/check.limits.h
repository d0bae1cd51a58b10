/* Limits, as in lib/base/limits.h, under a heading. */

/* Checking MPI calls */
#define CHECK_BUFFER_SIZE (512 * KIB) /* a rank's records wait here until they are written */
#define CHECK_LOG_SIZE_MAX GIB        /* of a rank; after it only local checks go on */
#define CHECK_ARGUMENTS_MAX 13        /* of an MPI call */
#define CHECK_SPANS_MAX (1 << 20)     /* a buffer in more pieces has its memory left unchecked */
#define CHECK_TYPE_DEPTH_MAX 64       /* of datatypes made from datatypes */
#define CHECK_FRAMES_MAX 32           /* that are searched for the program's own call */
#define CHECK_PAGES_KNOWN 64          /* that were readable a moment ago */
#define CHECK_TEXT_SIZE 512
#define CHECK_TICK (200 * MSEC) /* between looks at a rank's progress */
#define CHECK_STILL_TICKS 5     /* without progress, before a deadlock is looked for */
#define CHECK_PULSE_TICKS 5     /* between the pulses of a rank that makes progress */
#define CHECK_POLLING_TICKS 10  /* after its last poll, a rank no longer waits */
#define CHECK_TIMEOUT_DEFAULT "5m"
#define CHECK_PULSE_GRACE (5 * SEC) /* added to the timeout while some rank's pulse is stale */
#define CHECK_KILL_GRACE (10 * SEC) /* from SIGTERM to SIGKILL, for a job that is stuck */
#define CHECK_WATCH_SHARE 10        /* watching takes at most one part in so many of a CPU */
#define CHECK_ERRORS_MAX 200        /* different ones in a launch */
#define CHECK_SIDES_MAX 12          /* calls that one error shows */
#define CHECK_TOLD_MAX 4            /* ranks of a cycle, or parts of a type, that a text names */
#define CHECK_SHORT_BUFFER (32 * KIB) /* a longer one is tried before each reading */
#define CHECK_THREADS_MAX (1 << 20)   /* that make calls in the life of a rank */
