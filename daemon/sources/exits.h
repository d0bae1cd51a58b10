/*
 * Adds to the table what only exit records tell: the last moments of a process that a scan saw,
 * how it ended, and all of one that no scan saw. Whatever a scan has counted, or will, is left to
 * the scan.
 */
#pragma once

#include "daemon/sources/processes.h"
#include "daemon/sources/taskstats.h"

/* All zeros is a new one. */
struct exits {
    ARRAY(struct exit_record) waiting; /* for the next scan, which may still find their process */
    int64_t unseen;                    /* processes that no scan saw, so far */
    int64_t unseen_cpu;                /* their microseconds */
    int64_t latest_end;                /* of a process, since boot */
};

void exits_free(struct exits *exits);

/*
 * In each tick, once nothing more will be marked as gone: exits_settle(), then exits_add() for
 * each record queued by then. Each gives 0 or -ENOMEM.
 */
int exits_settle(struct exits *exits, struct processes *processes);
int exits_add(struct exits *exits, struct processes *processes, const struct exit_record *record);
