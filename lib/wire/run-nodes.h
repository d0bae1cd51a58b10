/*
 * How a run reaches nodes other than its own: what its ranks' environment says, and the files
 * that each node leaves in the run's folder of nodes.
 *
 *     NAME.frames   the samples
 *     NAME.clock    lines of "MONOTONIC REALTIME OFFSET ERROR": the node's clocks against the run's
 *     NAME.log      warnings
 *     NAME          a link that names another address for the election, if the usual one is taken
 *     NAME.open     exists while they are written
 *
 * NAME starts with the hash of the host's name, in 16 hexadecimal digits.
 */
#pragma once

#define NODE_LIBRARY "librankmon-node.so" /* both are in PKGLIBDIR */
#define NODE_PROGRAM "rankmon-node"

#define RUN_NODES_VARIABLE "RANKMON_RUN_NODES"
#define RUN_HOST_VARIABLE "RANKMON_RUN_HOST" /* which `run` samples itself */
#define RUN_NAME_VARIABLE "RANKMON_RUN_NAME"
#define RUN_INTERVAL_VARIABLE "RANKMON_RUN_INTERVAL"
#define RUN_COUNTERS_VARIABLE "RANKMON_RUN_COUNTERS"
#define RUN_CLOCK_VARIABLE "RANKMON_RUN_CLOCK"

/* A process says one of these to the node's program, which hangs up when it may go on. */
enum node_word {
    NODE_JOIN = 'j',
    NODE_LEAVE = 'l',
};
