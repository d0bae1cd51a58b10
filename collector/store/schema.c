/* The statements that create the store's tables. */
#include "collector/store/schema.h"

#include "collector/query/tables.h"
#include "collector/store/parcels.h"
#include "collector/store/spans.h"
#include "collector/store/totals.h"
#include "collector/verdicts/tables.h"

/*
 * Times are nanoseconds of cluster time. A NULL `stop` means still running. `chunk` is the
 * latest chunk that stated a sighting, and a node's `longest` the span of its longest block.
 *
 * With an engine, a node's `collector` is the one that it sends to, `lag` how late its samples
 * come for that, and `told` what the journal last said of `connected`. A job's `keyed` is when
 * the sighting that gave its key was journalled.
 */
const char store_schema[] =
    "CREATE TABLE nodes (id INTEGER PRIMARY KEY AUTOINCREMENT,"
    " longest INTEGER NOT NULL DEFAULT 0, name TEXT NOT NULL UNIQUE, boot_id TEXT NOT NULL,"
    " version TEXT NOT NULL, cpus INTEGER NOT NULL, connected INTEGER NOT NULL, interval INTEGER,"
    " first_seen INTEGER, last_seen INTEGER, collector INTEGER NOT NULL DEFAULT 0,"
    " lag INTEGER NOT NULL DEFAULT 0, told INTEGER);"

    "CREATE TABLE sources (node INTEGER NOT NULL, name TEXT NOT NULL, state INTEGER NOT NULL,"
    " reason TEXT NOT NULL, PRIMARY KEY (node, name)) WITHOUT ROWID;"

    "CREATE TABLE anchors (node INTEGER NOT NULL, boot_id TEXT NOT NULL,"
    " monotonic INTEGER NOT NULL, realtime INTEGER NOT NULL, raw INTEGER NOT NULL,"
    " cycles INTEGER NOT NULL, error INTEGER NOT NULL,"
    " PRIMARY KEY (node, boot_id, monotonic)) WITHOUT ROWID;"

    /* `begun` and `written` are by the collector's clock, and `start` is its oldest sample's. */
    "CREATE TABLE segments (id INTEGER PRIMARY KEY AUTOINCREMENT, kind INTEGER NOT NULL,"
    " begun INTEGER NOT NULL, written INTEGER NOT NULL, start INTEGER,"
    " size INTEGER NOT NULL DEFAULT 0, holes INTEGER NOT NULL DEFAULT 0,"
    " retired INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX segments_by_state ON segments (kind, retired);"

    /* `head` is the place of its oldest frame that is not sealed; struct chunk has the rest. */
    "CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, node INTEGER NOT NULL,"
    " ref INTEGER NOT NULL, boot INTEGER NOT NULL, boot_id TEXT NOT NULL, start INTEGER,"
    " stop INTEGER, skew INTEGER, frames INTEGER, columns INTEGER, ticks INTEGER, bytes INTEGER,"
    " ended INTEGER, sealed_ticks INTEGER, head INTEGER, tail INTEGER, tail_size INTEGER,"
    " block INTEGER, block_size INTEGER, excess INTEGER, UNIQUE (node, ref));"
    "CREATE INDEX chunks_open ON chunks (node) WHERE head NOTNULL;"
    "CREATE INDEX chunks_by_head ON chunks (head, block) WHERE head NOTNULL;"
    "CREATE INDEX chunks_ended ON chunks (head) WHERE ended AND head NOTNULL;"
    "CREATE TABLE blocks (place INTEGER PRIMARY KEY, size INTEGER NOT NULL, node INTEGER NOT NULL,"
    " chunk INTEGER NOT NULL, boot INTEGER NOT NULL, start INTEGER NOT NULL,"
    " stop INTEGER NOT NULL);"
    "CREATE INDEX blocks_by_time ON blocks (node, stop, start, size, boot);"

    /* Bytes to wipe, or without a size a segment to remove; and what blocks are to lose. */
    "CREATE TABLE leftovers (id INTEGER PRIMARY KEY AUTOINCREMENT, place INTEGER NOT NULL,"
    " size INTEGER);"
    "CREATE TABLE erasures (node INTEGER NOT NULL, scope INTEGER NOT NULL, ref INTEGER NOT NULL,"
    " start INTEGER NOT NULL, stop INTEGER NOT NULL, begun INTEGER NOT NULL,"
    " PRIMARY KEY (node, scope, ref)) WITHOUT ROWID;"

    "CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT,"
    " key TEXT NOT NULL UNIQUE, given_id TEXT NOT NULL,"
    " attempt INTEGER NOT NULL, uid INTEGER NOT NULL, user TEXT NOT NULL, name TEXT NOT NULL,"
    " start INTEGER NOT NULL, stop INTEGER, account TEXT, partition_name TEXT,"
    " alias TEXT, resumed INTEGER NOT NULL DEFAULT 0, keyed INTEGER);"
    "CREATE INDEX jobs_by_alias ON jobs (alias);"
    "CREATE INDEX jobs_by_given_id ON jobs (given_id, start);"
    "CREATE INDEX jobs_by_start ON jobs (start);"
    "CREATE TABLE job_nodes (node INTEGER NOT NULL, ref INTEGER NOT NULL, job INTEGER NOT NULL,"
    " stop INTEGER, chunk INTEGER NOT NULL, PRIMARY KEY (node, ref)) WITHOUT ROWID;"
    "CREATE INDEX job_nodes_by_job ON job_nodes (job, stop);"
    "CREATE INDEX job_nodes_running ON job_nodes (node) WHERE stop IS NULL;"

    "CREATE TABLE launches (id INTEGER PRIMARY KEY, job INTEGER NOT NULL, token TEXT NOT NULL,"
    " implicit INTEGER NOT NULL, name TEXT NOT NULL, size INTEGER NOT NULL,"
    " start INTEGER NOT NULL, UNIQUE (job, implicit, token));"
    "CREATE TABLE launch_nodes (node INTEGER NOT NULL, ref INTEGER NOT NULL,"
    " launch INTEGER NOT NULL, stop INTEGER, chunk INTEGER NOT NULL,"
    " PRIMARY KEY (node, ref)) WITHOUT ROWID;"
    "CREATE INDEX launch_nodes_by_launch ON launch_nodes (launch, stop);"
    "CREATE INDEX launch_nodes_running ON launch_nodes (node) WHERE stop IS NULL;"

    "CREATE TABLE ranks (launch INTEGER NOT NULL, rank INTEGER NOT NULL, node INTEGER NOT NULL,"
    " pid INTEGER NOT NULL, name TEXT NOT NULL, start INTEGER NOT NULL, stop INTEGER,"
    " chunk INTEGER NOT NULL, PRIMARY KEY (launch, rank)) WITHOUT ROWID;"
    "CREATE INDEX ranks_running ON ranks (node) WHERE stop IS NULL;"

    PARCELS_SCHEMA SPANS_SCHEMA TOTALS_SCHEMA QUERY_TABLES VERDICTS_SCHEMA;
