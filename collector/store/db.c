/* Prepares, binds and runs SQLite statements. */
#include "collector/store/db.h"

#include "collector/store/pages.h"

#include <string.h>

void db_fail(struct db *db, int code, const char *reason)
{
    if (db->failure == 0)
        db->failure = error_set(&db->reason, code, "%s", reason);
}

static bool succeeded(struct db *db, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;
    if (result == SQLITE_FULL ||
        (result == SQLITE_IOERR && sqlite3_system_errno(db->handle) == ENOSPC))
        db_fail(db, ENOSPC, strerror(ENOSPC));
    else
        db_fail(db, EIO, sqlite3_errmsg(db->handle));
    return false;
}

/* The collation natural_order, which puts n2 before n10. */
static int compare_naturally(void *data UNUSED, int a_size, const void *a, int b_size,
                             const void *b)
{
    char left[NODE_NAME_SIZE], right[NODE_NAME_SIZE];

    snprintf(left, sizeof(left), "%.*s", a_size, (const char *)a);
    snprintf(right, sizeof(right), "%.*s", b_size, (const char *)b);
    return strverscmp(left, right);
}

/* To count its memory, SQLite takes a lock that all threads share in every allocation. */
__attribute__((constructor)) static void stop_counting_memory(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

int db_open(const char *path, int flags, bool locks, struct db **db, struct error *err)
{
    AUTO(db_close_p) struct db *opened = calloc(1, sizeof(*opened));

    if (!opened)
        return error_memory(err);
    if (sqlite3_open_v2(path, &opened->handle, flags | SQLITE_OPEN_NOMUTEX, pages_vfs(locks)) !=
        SQLITE_OK)
        return error_system(err, sqlite3_system_errno(opened->handle), "cannot open %s", path);
    sqlite3_busy_timeout(opened->handle, STORE_BUSY_TIMEOUT / MSEC);
    if (sqlite3_create_collation(opened->handle, "natural_order", SQLITE_UTF8, NULL,
                                 compare_naturally) != SQLITE_OK)
        return error_memory(err);
    *db = TAKE(opened);
    return 0;
}

void db_close(struct db *db)
{
    sqlite3_stmt *statement;

    if (!db)
        return;
    for (size_t at = 0; (statement = map_next(&db->statements, &at));)
        sqlite3_finalize(statement);
    map_free(&db->statements);
    sqlite3_close(db->handle);
    free(db);
}

static sqlite3_stmt *prepare(struct db *db, const char *sql)
{
    sqlite3_stmt *statement = map_get(&db->statements, (uintptr_t)sql);

    if (statement)
        return statement;
    if (!succeeded(db, sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                          &statement, NULL)))
        return NULL;
    if (map_put(&db->statements, (uintptr_t)sql, statement) < 0) {
        sqlite3_finalize(statement);
        db_fail(db, ENOMEM, "out of memory");
        return NULL;
    }
    return statement;
}

static int bind_one(sqlite3_stmt *statement, int place, const struct db_value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, place, value->number);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, place, value->bytes, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, place, value->bytes, (uint64_t)value->number,
                                   SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

sqlite3_stmt *db_bind(struct db *db, const char *sql, const struct db_value *values)
{
    sqlite3_stmt *statement = db->failure ? NULL : prepare(db, sql);

    for (int i = 0; statement && values[i].type; i++) {
        if (!succeeded(db, bind_one(statement, i + 1, &values[i])))
            return NULL;
    }
    return statement;
}

bool db_next(struct db *db, sqlite3_stmt *rows)
{
    int result;

    if (!rows || db->failure)
        return false;
    result = sqlite3_step(rows);
    return succeeded(db, result) && result == SQLITE_ROW;
}

int db_finish(struct db *db, sqlite3_stmt *rows)
{
    db_first(db, rows);
    return db->failure ? 0 : sqlite3_changes(db->handle);
}

int64_t db_first(struct db *db, sqlite3_stmt *rows)
{
    int64_t number = db_next(db, rows) ? row_number(rows, 0) : 0;

    sqlite3_reset(rows);
    return number;
}

bool db_goes_on(struct db *db)
{
    return db_number(db, "SELECT 1");
}

void db_script(struct db *db, const char *sql)
{
    if (db->failure == 0)
        succeeded(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

int64_t db_new_id(const struct db *db)
{
    return sqlite3_last_insert_rowid(db->handle);
}

int db_check(const struct db *db, struct error *err)
{
    return db->failure ? error_set(err, db->failure, "the store failed: %s", db->reason.text) : 0;
}

void db_begin(struct db *db)
{
    if (sqlite3_get_autocommit(db->handle))
        db_run(db, "BEGIN");
}

void db_rollback(struct db *db)
{
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    if (db->after_transaction)
        db->after_transaction(db, false);
    /* Even that needs memory. Until it succeeds, half a transaction must not be committed. */
    db->failure = 0;
    if (!sqlite3_get_autocommit(db->handle))
        db_fail(db, ENOMEM, "out of memory");
}

int db_commit(struct db *db, struct error *err)
{
    int r;

    if (shortage_take())
        db_fail(db, ENOMEM, "out of memory");
    if (!sqlite3_get_autocommit(db->handle)) {
        if (db->before_commit && !db->failure)
            db->before_commit(db);
        db_run(db, "COMMIT");
    }
    r = db_check(db, err);
    if (r < 0)
        db_rollback(db);
    else if (db->after_transaction)
        db->after_transaction(db, true);
    return r;
}
