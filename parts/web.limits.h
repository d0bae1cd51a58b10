/* Limits, as in lib/base/limits.h, under a heading. */

/* rankmon top */
#define TOP_INTERVAL_DEFAULT (2 * SEC)
#define TOP_INTERVAL_LEAST (100 * MSEC)
#define TOP_REST 4                  /* times as long as an update took, before the next */
#define TOP_LAG_MAX (10 * SEC)      /* behind the newest node, at which one still shows values */
#define TOP_POINTS 8                /* asked for of each series */
#define TOP_ESCAPE_WAIT (50 * MSEC) /* for the rest of a key's sequence */
#define TOP_DEPTH_MAX 8             /* of lists opened from one another */
#define TOP_NAME_SIZE 256
