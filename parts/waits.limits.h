/* Limits, as in lib/base/limits.h, under a heading. */

/* Waits, hangs and stacks */
#define ANNEX_SIZE_MAX (64 * MIB)
#define ANNEX_BINS 128        /* into which a trace's length is cut for the waits that a rank caused */
#define ANNEX_SERIES_MAX 1024 /* ranks that have them */
#define ANNEX_CALL_SIZE 40
#define ANNEX_FINDINGS_MAX 1000
#define ANNEX_FINDINGS_SIZE (2 * MIB)
