/*
 * Checksums for SQLite's pages, of which it has none itself. They are in the database's file only:
 * in memory and in the log their bytes are zeros, and a page with zeros there passes unchecked. So
 * any SQLite can read the file and fold its log in, but a page that another one changes is damaged.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

/* The name of the VFS that sets and checks them. Some cluster file systems have no locks. */
const char *pages_vfs(bool locks);

/* Gives a database checksums, if nothing has been written to it yet. */
void pages_add_checksums(sqlite3 *handle);
bool pages_have_checksums(sqlite3 *handle);
