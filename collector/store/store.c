/* Opens and closes the store, and ties its segments to its transactions. */
#include "collector/store/store.h"

#include "base/fs.h"
#include "base/text.h"
#include "collector/store/leftovers.h"
#include "collector/store/pages.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#define APPLICATION_ID 0x524b4d53 /* "RKMS" */

/* Gives 1 for a store that this version reads, and 0 for an empty database. */
static int check_format(struct db *db, const char *path, struct error *err)
{
    int64_t application = db_number(db, "PRAGMA application_id");
    int64_t format = db_number(db, "PRAGMA user_version");
    int64_t tables = db_number(db, "SELECT count(*) FROM sqlite_master");

    if (db->failure)
        return error_set(err, db->failure, "cannot read %s: %s; restore it from a copy", path,
                         db->reason.text);
    if (application == 0 && tables == 0)
        return 0;
    if (application != APPLICATION_ID)
        return error_set(err, EINVAL, "%s is not a rankmon store; choose another folder", path);
    if (format != STORE_FORMAT)
        return error_set(err, EPROTONOSUPPORT,
                         "%s has format %" PRId64 " and this version reads format %d; upgrade "
                         "rankmon",
                         path, format, STORE_FORMAT);
    return 1;
}

static int take_lock(struct store *store, const char *folder, struct error *err)
{
    int r = fs_make_folder(folder, 0777, err);

    if (r < 0)
        return r;
    store->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->lock < 0 || access(folder, W_OK) < 0)
        return error_system(err, errno, "cannot write in %s", folder);
    if (flock(store->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(err, EBUSY, "another collector is using %s; stop it first", folder);
    return 0;
}

static void set_pragma(struct db *db, const char *name, int64_t value)
{
    char sql[SQL_PRAGMA_SIZE];

    snprintf(sql, sizeof(sql), "PRAGMA %s = %" PRId64, name, value);
    db_script(db, sql);
}

static void before_commit(struct db *db)
{
    segments_sync(&db->store->segments);
}

static void forget_undone(struct store *store)
{
    struct clocks *fresh = clocks_new();

    chunks_forget(store);
    segments_close(&store->segments);
    segment_files_close(&store->walker.files);
    if (fresh) {
        clocks_free(store->clocks);
        store->clocks = fresh;
    }
}

static void after_transaction(struct db *db, bool committed)
{
    struct store *store = db->store;

    if (!committed)
        forget_undone(store);
    if (db->failure || store->taken)
        store->fault.code = db_check(db, &store->fault.reason);
    if (db->failure && store->taken)
        store->lost = store->fault;
    store->taken = false;
    if (store->on_commit)
        store->on_commit(store->on_commit_data);
}

/* Closing would fold a log that a crash left into the file. */
static void leave_untouched(struct db *db)
{
    AUTO_FREE char *path = text_format("%s-wal", sqlite3_db_filename(db->handle, "main"));
    struct stat log;

    if (path && stat(path, &log) == 0)
        sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, log.st_size > 0, NULL);
}

static void configure_writer(struct db *db, bool is_new, bool portable)
{
    if (is_new) {
        pages_add_checksums(db->handle);
        db_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    }
    if (!portable) {
        db_script(db, "PRAGMA journal_mode = WAL");
        /* The log's files stay, so that a collector can start on a full disk. */
        sqlite3_file_control(db->handle, NULL, SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    }
    db_script(db, "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                  "PRAGMA temp_store = MEMORY");
    set_pragma(db, "journal_size_limit", STORE_LOG_SIZE);
    set_pragma(db, "cache_size", -STORE_CACHE_SIZE / KIB);
}

/* A new database would lose them, and write over them. */
static bool has_samples(const struct store *store)
{
    AUTO(closedir_p) DIR *folder = fs_open_folder(store->lock, SEGMENTS_FOLDER);

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (isdigit((unsigned char)entry->d_name[0]))
            return true;
    }
    return false;
}

static int open_writer(struct store *store, bool portable, struct error *err)
{
    /* A portable store has one writer, and needs no locks. */
    int r = db_open(store->path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, !portable,
                    &store->writer, err);
    struct db *db = store->writer;
    bool is_new;

    if (r < 0)
        return r;
    r = check_format(db, store->path, err);
    /* Without locks, a database with a write-ahead log cannot be opened. */
    if (r < 0 && portable && sqlite3_errcode(db->handle) == SQLITE_CANTOPEN)
        r = error_set(err, EINVAL,
                      "%s is a service's store, which takes samples only from daemons; import into "
                      "a new folder",
                      store->path);
    if (r == 0 && has_samples(store))
        r = error_set(err, EINVAL,
                      "%s is empty, but there are samples beside it; restore it from a copy, or "
                      "choose another folder",
                      store->path);
    if (r < 0) {
        leave_untouched(db);
        return r;
    }
    is_new = r == 0;
    configure_writer(db, is_new, portable);
    db_begin(db);
    if (is_new) {
        db_script(db, store_schema);
        set_pragma(db, "application_id", APPLICATION_ID);
        set_pragma(db, "user_version", STORE_FORMAT);
    }
    db_run(db, "UPDATE nodes SET connected = 0 WHERE connected");
    r = db_commit(db, err);
    /* On a full disk it starts all the same, and silence shows which nodes are down. */
    if (r < 0 && (is_new || r != -ENOSPC))
        return error_set(err, r, "%s: %s", store->path, err->text);
    return 0;
}

static int open_segments(struct store *store, const char *folder, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" SEGMENTS_FOLDER, folder);

    if (!path)
        return error_memory(err);
    if (store->writer && mkdir(path, 0777) == 0)
        fsync(store->lock);
    store->segments.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return store->segments.folder < 0 ? error_system(err, errno, "cannot open %s", path) : 0;
}

static int equip_writer(struct store *store, struct error *err)
{
    struct db *db = store->writer;

    db->store = store;
    store->clocks = clocks_new();
    if (!store->clocks || walker_init(&store->walker, db) < 0)
        return error_memory(err);
    sealer_compress(store->walker.sealer);
    store->segments.db = db;
    store->segments.size_most = SEGMENT_SIZE_MAX;
    store->segments.span_most = SEGMENT_SPAN_MAX;
    store->series_limit = SERIES_LIMIT_DEFAULT;
    db->before_commit = before_commit;
    db->after_transaction = after_transaction;
    return 0;
}

/* Byte 18 of an SQLite file is 2 if it has a write-ahead log, which cannot be read without locks.
 */
static bool is_portable(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char version;

    return fd >= 0 && pread(fd, &version, 1, 18) == 1 && version == 1;
}

int store_connect(struct store *store, struct db **reader, struct error *err)
{
    AUTO(db_close_p) struct db *db = NULL;
    /* Closing any descriptor of the file would drop the writer's locks, so it is not probed. */
    bool portable = !store->writer && is_portable(store->path);
    int r = db_open(store->path, SQLITE_OPEN_READONLY, !portable, &db, err);

    if (r == 0)
        r = check_format(db, store->path, err);
    if (r == 0)
        return error_set(err, EINVAL, "%s is empty; restore it from a copy", store->path);
    if (r < 0)
        return r;
    db->store = store;
    db_script(db, "PRAGMA temp_store = MEMORY");
    r = db_check(db, err);
    if (r == 0)
        *reader = TAKE(db);
    return r;
}

int store_open(const char *folder, enum store_mode mode, struct store **store, struct error *err)
{
    AUTO(store_close_p) struct store *opened = calloc(1, sizeof(*opened));
    int r = 0;

    if (!opened)
        return error_memory(err);
    opened->lock = opened->segments.folder = -1;
    /* SQLite may take a path that starts with "file:" for a URI. */
    opened->path = text_format("%s%s/" STORE_FILE, text_after(folder, "file:") ? "./" : "", folder);
    if (!opened->path)
        return error_memory(err);

    if (mode != STORE_READ_ONLY)
        r = take_lock(opened, folder, err);
    if (r == 0 && mode != STORE_READ_ONLY)
        r = open_writer(opened, mode == STORE_PORTABLE, err);
    if (r == 0 && mode != STORE_PORTABLE)
        r = store_connect(opened, &opened->reader, err);
    if (r == 0)
        r = open_segments(opened, folder, err);
    if (r == 0 && opened->writer)
        r = equip_writer(opened, err);
    if (r == 0)
        *store = TAKE(opened);
    return r;
}

/* What was not committed is dropped, as it is in a crash. */
static void tidy_up(struct store *store)
{
    db_rollback(store->writer);
    db_begin(store->writer);
    leftovers_find_frames(store);
    if (db_commit(store->writer, NULL) == 0)
        leftovers_release(&(struct leftovers){0}, store,
                          clock_now(CLOCK_MONOTONIC) + STORE_CLOSE_TIME);
    segments_close(&store->segments);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    /* The last connection to close folds the log into the file, and only a writer can. */
    db_close(store->reader);
    if (store->segments.db)
        tidy_up(store);
    chunks_forget(store);
    walker_free(&store->walker);
    clocks_free_p(&store->clocks);
    db_close(store->writer);
    close_p(&store->segments.folder);
    close_p(&store->lock);
    free(store->path);
    free(store);
}

int64_t store_size(struct db *db)
{
    return db_number(db, "SELECT sum(size - holes) FROM segments") + db->store->shelf.size +
           db_number(db, "PRAGMA page_count") * db_number(db, "PRAGMA page_size");
}
