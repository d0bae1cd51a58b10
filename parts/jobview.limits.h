/* Limits, as in lib/base/limits.h, under a heading. */

/* The job view and report.html */
#define PROFILE_PATHS_SERVED 5000 /* the heaviest call paths, for a flame graph */
/* With its frame and its messages, these two keep report.html under 16 MiB. */
#define HTML_DATA_SIZE (9 * MIB) /* all lists of the job, the report, the profile and the tracks */
#define HTML_RUNS_SIZE (3 * MIB) /* the timeline's cells; it holds HTML_CELLS_WHOLE of any kind */
#define HTML_LIST_SIZE MIB       /* any one list */
#define HTML_MESSAGES 15000      /* a trace with more shows no arrows */
#define HTML_THREADS 512
#define HTML_RANKS_NAMED 64 /* of those, the places for ranks that findings name */
#define HTML_WIDTH 2048
#define HTML_CELLS_WHOLE 340000 /* threads times cells, in the coarsest level */
#define HTML_CELLS_FINEST 4500000
#define HTML_LEVEL_FACTOR 8
#define HTML_POINTS 28000 /* of one track */
#define HTML_LINES 8      /* past that many ranks or nodes, the view draws their mean and maximum */

/* This replaces the row in lib/base/limits.h. */
#undef TILE_BLOCKS
#define TILE_BLOCKS 2
