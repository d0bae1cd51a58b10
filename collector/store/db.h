/*
 * One thread's connection to SQLite.
 *
 * Failure is sticky: after a statement fails, later ones do nothing and give no rows. A caller
 * runs a whole transaction and learns of the first failure from db_check() or db_commit().
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/shortage.h"

#include <sqlite3.h>
#include <stdbool.h>

struct store;

struct db {
    sqlite3 *handle;
    struct store *store;                  /* NULL for a database that is not the store's */
    void (*before_commit)(struct db *db); /* these two may be NULL */
    void (*after_transaction)(struct db *db, bool committed);
    struct map statements; /* prepared once, by the address of their text */
    int failure;
    struct error reason;
};

/* A statement's argument. Text and bytes must outlive its rows. */
struct db_value {
    int type; /* SQLite's; 0 after the last */
    int64_t number;
    const void *bytes;
};

#define DB_INT(value) ((struct db_value){SQLITE_INTEGER, (int64_t)(value), NULL})
#define DB_INT_IF(known, value)                                                                    \
    ((struct db_value){(known) ? SQLITE_INTEGER : SQLITE_NULL, (int64_t)(value), NULL})
#define DB_TEXT(text) ((struct db_value){SQLITE_TEXT, 0, (text)}) /* NULL is SQL's NULL */
#define DB_BLOB(data, size) ((struct db_value){SQLITE_BLOB, (int64_t)(size), (data)})
#define DB_VALUES(...) ((const struct db_value[]){{0}, ##__VA_ARGS__, {0}} + 1)

/* The `sql` of these is a string literal, and their arguments fill ?1, ?2 and so on. */
#define db_select(db, sql, ...) db_bind(db, "" sql, DB_VALUES(__VA_ARGS__))
/* Runs a statement, and gives the number of rows that it changed. */
#define db_run(db, sql, ...) db_finish(db, db_select(db, sql, ##__VA_ARGS__))
/* The first column of the first row; 0 if that is NULL or there is no row. */
#define db_number(db, sql, ...) db_first(db, db_select(db, sql, ##__VA_ARGS__))

DEFINE_AUTO(sqlite3_stmt *, sqlite3_reset)
#define AUTO_ROWS AUTO(sqlite3_reset_p)

/* `flags` are those of sqlite3_open_v2(). */
int db_open(const char *path, int flags, bool locks, struct db **db, struct error *err);
void db_close(struct db *db);
DEFINE_AUTO(struct db *, db_close)

sqlite3_stmt *db_bind(struct db *db, const char *sql, const struct db_value *values);
bool db_next(struct db *db, sqlite3_stmt *rows);
int db_finish(struct db *db, sqlite3_stmt *rows);
int64_t db_first(struct db *db, sqlite3_stmt *rows);
/* Runs several statements, without keeping them. */
void db_script(struct db *db, const char *sql);
/* Long work calls this often: only in a statement is it noticed, and moved aside or ended. */
bool db_goes_on(struct db *db);
int64_t db_new_id(const struct db *db);

/* Fails the transaction for a reason of the caller's. */
void db_fail(struct db *db, int code, const char *reason);
int db_check(const struct db *db, struct error *err);
/* Starts a transaction unless one is open. */
void db_begin(struct db *db);
/* Ends the transaction, if any. After a failure it rolls back, reports and forgets the failure. */
int db_commit(struct db *db, struct error *err);
/* Undoes the transaction, if any, and forgets a failure. */
void db_rollback(struct db *db);

static inline int64_t row_number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static inline bool row_is_null(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL;
}

/* "" for NULL. */
static inline const char *row_text(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);

    if (!text && sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM)
        shortage_note();
    return text ? (const char *)text : "";
}
