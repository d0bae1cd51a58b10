/* With an engine, the tables that say where in it each chunk lies and how far its journal is read.
 */
#pragma once

/*
 * A chunk's samples have the engine's times from `first_stamp` to `last_stamp`, in milliseconds.
 * Those that a window of cluster time needs lie within `slack` nanoseconds of it.
 */
#define SPANS_SCHEMA                                                                               \
    "CREATE TABLE spans (chunk INTEGER PRIMARY KEY, node INTEGER NOT NULL, stop INTEGER NOT NULL," \
    " interval INTEGER NOT NULL, first_stamp INTEGER NOT NULL, last_stamp INTEGER NOT NULL,"       \
    " slack INTEGER NOT NULL, written INTEGER NOT NULL);"                                          \
    "CREATE INDEX spans_by_time ON spans (node, stop);"                                            \
    "CREATE TABLE journals (collector INTEGER PRIMARY KEY, stamp INTEGER NOT NULL);"
