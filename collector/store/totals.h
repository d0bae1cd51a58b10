/* What each rank used in all. It is added up as blocks are sealed, and outlives them. */
#pragma once

#include "collector/store/block.h"
#include "collector/store/db.h"

#include <jansson.h>

#define TOTALS_SCHEMA                                                                              \
    "CREATE TABLE totals (node INTEGER NOT NULL, ref INTEGER NOT NULL, rank INTEGER NOT NULL,"     \
    " cpu_usr INTEGER, cpu_sys INTEGER, runq_wait INTEGER, mpi INTEGER, read INTEGER,"             \
    " write INTEGER, rss_max INTEGER, PRIMARY KEY (node, ref, rank)) WITHOUT ROWID;"

/* As in collector/api/route.h. */
#define TOTALS_SHAPE                                                                               \
    "{cpu_usr:number? cpu_sys:number? runq_wait:number? mpi:number? read:number? write:number?"    \
    " rss_max:number?}"

/* Adds the ranks of a block that is being sealed. */
int totals_keep(struct db *db, int64_t node, struct block *block);

/* The same in two steps, between which the bytes may travel to another collector. */
int totals_write(struct block *block, struct buf *out);
void totals_keep_written(struct db *db, int64_t node, struct reader in);

/*
 * Sets "totals" in the description of a job, and in each of its "ranks". They include what is not
 * sealed yet. Gives a negative errno when out of memory or descriptors.
 */
int totals_describe(struct db *db, int64_t job, json_t *description);
