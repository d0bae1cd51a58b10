/* Limits, as in lib/base/limits.h, under a heading. */

/* Waits, hangs and stacks */
#define ANNEX_SIZE_MAX (64 * MIB)
#define ANNEX_BINS 128        /* into which a trace's length is cut for the waits that a rank caused */
#define ANNEX_SERIES_MAX 1024 /* ranks that have them */
#define ANNEX_CALL_SIZE 40
#define ANNEX_FINDINGS_MAX 1000
#define ANNEX_FINDINGS_SIZE (2 * MIB)
#define WAIT_SHORTEST (2 * USEC)    /* a shorter wait is within the error of the clocks */
#define WAIT_CLOCK_SLACK MSEC       /* by which a message may seem to arrive before it was sent */
#define WAIT_PEERS_KEPT 4096        /* of a thread, with the time at which it last met each */
#define WAIT_REQUESTS_MAX (1 << 16) /* of a thread, that are followed at a time */
#define WAIT_DELAYS_KEPT 16         /* of a thread, which it may pass on */
#define WAIT_CALLS_KEPT 6           /* in which others waited for a rank */
#define WAIT_POLL_SHARE 4           /* a loop waits if one part in so many of it is polls */
#define WAIT_TRACE_COVERS 0.8       /* of a rank's life, for a trace to give its time in MPI */
#define HANG_IDLE_CPU 0.01          /* of one CPU, which a rank that does nothing may still use */
#define HANG_CPU_TICK 0.011         /* seconds, by which the kernel's count of that may jump */
#define HANG_END_SLACK (2 * SEC)    /* that a launcher takes to end all ranks */
#define HANG_LINES 6                /* that tell who waits for whom */
#define HANG_RUNS_TOLD 4            /* of consecutive ranks, in one list */
#define HANG_CYCLE_TOLD 4
#define HANG_DETAILS_MAX 1000       /* ranks */
#define CRASH_TOGETHER (100 * MSEC) /* within which one signal in several ranks is one event */
#define HANG_LOOKS 4                /* that `run` takes within the timeout, */
#define HANG_LOOK_MIN (100 * MSEC)  /* but within these bounds */
#define HANG_LOOK_MAX (2 * SEC)
#define HANG_TAIL_PIECE (256 * KIB)
#define HANG_TAIL_RANKS_MAX (1 << 14) /* that one node has had; then the ended ones are forgotten */
#define THREAD_FRAMES_MAX 256
#define THREAD_STACK_USUAL (256 * KIB) /* that is copied at first */
#define THREAD_STACK_MAX (16 * MIB)
#define THREAD_STOP_WAIT (2 * SEC)
#define THREAD_STOP_POLL (100 * USEC)
#define THREAD_DESCENT_MAX 16 /* generations below a rank's first process */
#define THREADS_TIMEOUT_DEFAULT "1m"
#define THREADS_NODES_AT_ONCE 32
#define THREADS_POLL (10 * MSEC)
#define THREADS_NODES_TOLD 4
#define THREADS_REASONS_TOLD 10
