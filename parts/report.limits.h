/* Limits, as in lib/base/limits.h, under a heading. */

/* Reports */
#define REPORT_STEPS_MAX 240      /* into which a launch's time is divided, */
#define REPORT_STEPS_LEAST 16     /* and fewer, down to this, */
#define REPORT_CELLS_MAX 2400000  /* so that ranks times steps stay below this */
#define REPORT_RIVALS_MAX 4       /* tasks that are remembered for taking one rank's CPU */
#define REPORT_CULPRITS_MAX 3     /* findings of interference in one launch */
#define REPORT_NAMES_SHOWN 4      /* nodes, or runs of ranks, in a sentence */
#define REPORT_RANKS_SHOWN 4      /* rows of the table on a screen */
#define REPORT_FINDINGS_NAMED 3 /* of those for which a screen has no room */
#define REPORT_FACTS_SHOWN 8 /* calls, or waits, of one finding */
#define REPORT_HEIGHT 24 /* the lines of a screen */
#define REPORT_WIDTH 100          /* of a line of text */
#define REPORT_TEXT_SIZE 160      /* of a list of ranks or nodes, or a quantity */
#define REPORT_TICKS_MAX 200000000 /* of all ranks together; about what HTTP_LARGE_TIME allows */
#define REPORT_CPU_QUANTUM 0.01 /* seconds: the steps in which the kernel counts CPU time */
#define REPORT_RETRANSMIT_COST 0.4 /* seconds at most: TCP's least timeout, and a second try */
#define REPORT_FAULT_COST 200e-6 /* seconds of a CPU at most, to reclaim a page and read one in */
#define REPORT_LOADING_TIME 0.5 /* seconds that any launch may be blocked for its own files, */
#define REPORT_LOADING_SIZE MIB /* if its ranks read and write less than this each */
#define REPORT_RETRANSMITS_LEAST 3
#define REPORT_GROWTH_PARTS 4 /* of a rank's time, in each of which steady growth must show */
#define REPORT_MEMORY_MARGIN 1.25 /* over what was needed, in the memory to ask for */
#define REPORT_OOM_SLACK (2 * SEC) /* between an OOM kill's sample and its victim's end */

/* What the daemon reads for reports */
#define CGROUP_MOUNTS "sys/fs/cgroup"
#define CGROUP_UNLIMITED (UINT64_C(1) << 62) /* version 1 says so with a number near the largest */
#define LINK_ANSWER_SIZE (32 * KIB) /* the most that the kernel puts into one message */
