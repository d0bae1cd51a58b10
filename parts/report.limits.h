/* Limits, as in lib/base/limits.h, under a heading. */

/* Reports */
#define REPORT_STEPS_MAX 240      /* into which a launch's time is divided, */
#define REPORT_STEPS_LEAST 16     /* and fewer, down to this, */
#define REPORT_CELLS_MAX 2400000  /* so that ranks times steps stay below this */
#define REPORT_RIVALS_MAX 4       /* tasks that are remembered for taking one rank's CPU */
#define REPORT_CULPRITS_MAX 3     /* findings of interference in one launch */
#define REPORT_NAMES_SHOWN 4      /* nodes, or runs of ranks, in a sentence */
#define REPORT_RANKS_SHOWN 4      /* rows of the table on a screen */
#define REPORT_FINDINGS_SHOWN 3   /* in full; the rest share a line */
#define REPORT_WIDTH 100          /* of a line of text */
#define REPORT_TEXT_SIZE 160      /* of a list of ranks or nodes, or a quantity */
#define REPORT_WORK_MAX 20000000000 /* samples that one report may read */
