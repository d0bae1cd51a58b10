/*
 * Copies the database as of one transaction, and then as much of each segment as that knew of.
 * The transaction does not last through the long part, so it does not hold up the collector's log.
 */
#include "collector/store/backup.h"

#include "base/fs.h"
#include "base/text.h"
#include "collector/store/pages.h"
#include "collector/store/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

/* The database gets its name last, so that half a backup is not a store. */
#define UNFINISHED STORE_FILE ".unfinished"

struct backup {
    struct store *store;
    const char *to;
    int folder;
    int samples;
    struct db *copy;
    ARRAY(struct part {
        int64_t id;
        int64_t size;
        int fd; /* held from the start for frames, which can go at any moment; else -1 */
    })
    parts;
};

static void backup_free(struct backup *backup)
{
    for (size_t i = 0; i < backup->parts.count; i++)
        close_p(&backup->parts.items[i].fd);
    free(backup->parts.items);
    db_close(backup->copy);
    close_p(&backup->samples);
    close_p(&backup->folder);
    store_close(backup->store);
}

static int open_part(const struct backup *backup, int64_t id)
{
    char name[SEGMENT_NAME_SIZE];

    return openat(backup->store->segments.folder, segment_name(name, id), O_RDONLY | O_CLOEXEC);
}

static int list_parts(struct backup *backup, struct error *err)
{
    struct db *db = backup->store->reader;
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(db, "SELECT id, size, kind FROM segments WHERE NOT retired");

    while (db_next(db, rows)) {
        struct part *part = array_add(&backup->parts);

        if (!part)
            return error_memory(err);
        *part = (struct part){row_number(rows, 0), row_number(rows, 1), -1};
        if (row_number(rows, 2) != SEGMENT_FRAMES)
            continue;
        part->fd = open_part(backup, part->id);
        if (part->fd < 0 && errno != ENOENT)
            return error_system(err, errno, "cannot read the store's samples");
    }
    return db_check(db, err);
}

static int copy_database(struct backup *backup, struct error *err)
{
    AUTO_FREE char *path =
        text_format("%s%s/" UNFINISHED, backup->to[0] == '/' ? "" : "./", backup->to);
    sqlite3_backup *copying;
    int r =
        path ? db_open(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, true, &backup->copy, err)
             : error_memory(err);

    if (r < 0)
        return r;
    db_script(backup->copy, "PRAGMA locking_mode = EXCLUSIVE");
    /* The header must say so from the start, and the copying writes it last. */
    if (pages_have_checksums(backup->store->reader->handle)) {
        pages_add_checksums(backup->copy->handle);
        db_script(backup->copy, "PRAGMA user_version = 0");
    }
    copying =
        sqlite3_backup_init(backup->copy->handle, "main", backup->store->reader->handle, "main");
    r = copying ? sqlite3_backup_step(copying, -1) : SQLITE_NOMEM;
    sqlite3_backup_finish(copying);
    if (r != SQLITE_DONE)
        return error_set(err, EIO, "cannot copy %s: %s", backup->store->path, sqlite3_errstr(r));
    /* Without a log it can be read where it lies, on any file system. */
    db_script(backup->copy, "PRAGMA journal_mode = DELETE");
    return 0;
}

static int copy_part(struct backup *backup, struct part *part, struct error *err)
{
    AUTO_CLOSE int in = part->fd >= 0 ? TAKE_FD(part->fd) : open_part(backup, part->id);
    char name[SEGMENT_NAME_SIZE];
    AUTO_CLOSE int out = -1;
    ssize_t sent = 1;

    if (in < 0 && errno == ENOENT) {
        /* It has expired since. */
        db_run(backup->copy, "UPDATE segments SET retired = 1 WHERE id = ?1 AND kind = ?2",
               DB_INT(part->id), DB_INT(SEGMENT_BLOCKS));
        return 0;
    }
    segment_name(name, part->id);
    if (in >= 0)
        out = openat(backup->samples, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    for (off_t at = 0; out >= 0 && sent > 0 && at < part->size;)
        sent = sendfile(out, in, &at, (size_t)(part->size - at));
    if (out < 0 || sent < 0 || fsync(out) < 0)
        return error_system(err, errno, "cannot copy " SEGMENTS_FOLDER "/%s to %s", name,
                            backup->to);
    return 0;
}

static int fill(struct backup *backup, struct error *err)
{
    int r;

    backup->folder = open(backup->to, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (backup->folder >= 0 && mkdirat(backup->folder, SEGMENTS_FOLDER, 0700) == 0)
        backup->samples = openat(backup->folder, SEGMENTS_FOLDER, O_RDONLY | O_CLOEXEC);
    if (backup->samples < 0)
        return error_system(err, errno, "cannot write in %s", backup->to);

    /* While this is held, the collector wipes no block that the copied database may point at. */
    flock(backup->store->segments.folder, LOCK_SH);
    db_begin(backup->store->reader);
    r = list_parts(backup, err);
    if (r == 0)
        r = copy_database(backup, err);
    db_rollback(backup->store->reader);

    for (size_t i = 0; r == 0 && i < backup->parts.count; i++)
        r = copy_part(backup, &backup->parts.items[i], err);
    if (r == 0)
        r = shelf_copy(backup->store, backup->to, err);
    if (r < 0)
        return r;
    db_run(backup->copy, "UPDATE nodes SET connected = 0");
    r = db_check(backup->copy, err);
    db_close(TAKE(backup->copy));
    if (r == 0 && (fsync(backup->samples) < 0 ||
                   renameat(backup->folder, UNFINISHED, backup->folder, STORE_FILE) < 0 ||
                   fsync(backup->folder) < 0))
        r = error_system(err, errno, "cannot write in %s", backup->to);
    return r;
}

int store_backup(const char *folder, const char *to, struct error *err)
{
    AUTO(backup_free) struct backup backup = {.to = to, .folder = -1, .samples = -1};
    int r = store_open(folder, STORE_READ_ONLY, &backup.store, err);

    if (r < 0)
        return r;
    if (mkdir(to, 0700) < 0)
        return errno == EEXIST ? error_set(err, EEXIST, "%s exists; name a new folder", to)
                               : error_system(err, errno, "cannot make %s", to);
    r = fill(&backup, err);
    if (r < 0)
        fs_remove_tree(to);
    return r;
}
