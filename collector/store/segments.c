/* Appends to, syncs and removes the files of samples. */
#include "collector/store/segments.h"

#include "base/clock.h"
#include "base/fs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define STAT_BLOCK 512

const char *segment_name(char name[SEGMENT_NAME_SIZE], int64_t id)
{
    snprintf(name, SEGMENT_NAME_SIZE, "%010" PRId64, id);
    return name;
}

static int open_segment(int folder, int64_t id, int flags)
{
    char name[SEGMENT_NAME_SIZE];
    int fd = openat(folder, segment_name(name, id), flags | O_CLOEXEC, 0666);

    return fd < 0 ? error_code(errno) : fd;
}

static void fail(struct segments *segments, int64_t id, int code)
{
    char name[SEGMENT_NAME_SIZE];
    struct error err;

    code = error_system(&err, code, "cannot write " SEGMENTS_FOLDER "/%s", segment_name(name, id));
    db_fail(segments->db, code, err.text);
}

static void flush(struct segments *segments, struct appender *appender)
{
    int r = appender->waiting.failed ? -ENOMEM : 0;

    if (r == 0 && !segments->db->failure)
        r = fs_write_all(appender->fd, appender->waiting.data, appender->waiting.size);
    if (r < 0)
        fail(segments, appender->id, r);
    buf_clear(&appender->waiting);
}

static void make_durable(struct segments *segments, struct appender *appender)
{
    if (appender->size == appender->committed)
        return;
    flush(segments, appender);
    if (fdatasync(appender->fd) < 0)
        fail(segments, appender->id, errno);
    if (segments->db->failure)
        return;
    db_run(segments->db, "UPDATE segments SET size = ?2 WHERE id = ?1", DB_INT(appender->id),
           DB_INT(appender->size));
    appender->committed = appender->size;
}

static void let_go(struct appender *appender)
{
    if (appender->id)
        close(appender->fd);
    buf_free(&appender->waiting);
    *appender = (struct appender){0};
}

/* What a crash or a rollback left after the committed size is cut off. */
static bool take_up(struct segments *segments, int64_t id, struct appender *appender)
{
    AUTO_ROWS sqlite3_stmt *row =
        db_select(segments->db, "SELECT begun, size FROM segments WHERE id = ?1", DB_INT(id));
    AUTO_CLOSE int fd = -1;
    int64_t size;

    if (!db_next(segments->db, row))
        return false;
    size = row_number(row, 1);
    fd = open_segment(segments->folder, id, O_WRONLY | O_APPEND | O_CREAT);
    if (fd < 0 || ftruncate(fd, size) < 0 || (size == 0 && fsync(segments->folder) < 0)) {
        fail(segments, id, errno);
        return false;
    }
    *appender = (struct appender){id, TAKE_FD(fd), row_number(row, 0), size, size, {0}};
    return true;
}

static bool has_room(const struct segments *segments, enum segment_kind kind, int64_t now)
{
    const struct appender *appender = &segments->appenders[kind];
    int64_t span = kind == SEGMENT_FRAMES ? FRAMES_SEGMENT_SPAN : segments->span_most;

    return appender->id && appender->size < segments->size_most && now >= appender->begun &&
           now - appender->begun < span;
}

static bool make_room(struct segments *segments, enum segment_kind kind, int64_t now)
{
    struct appender *appender = &segments->appenders[kind];
    struct db *db = segments->db;

    if (!appender->id)
        take_up(
            segments,
            db_number(db,
                      "SELECT CASE WHEN retired THEN 0 ELSE id END FROM segments WHERE kind = ?1"
                      " ORDER BY id DESC LIMIT 1",
                      DB_INT(kind)),
            appender);
    if (has_room(segments, kind, now))
        return true;
    make_durable(segments, appender);
    if (db->failure)
        return false;
    let_go(appender);
    db_run(db, "INSERT INTO segments (kind, begun, written) VALUES (?1, ?2, ?2)", DB_INT(kind),
           DB_INT(now));
    return take_up(segments, db_new_id(db), appender);
}

static int64_t put(struct appender *appender, struct reader bytes)
{
    int64_t place = PLACE(appender->id, appender->size);

    buf_put(&appender->waiting, bytes.at, reader_left(&bytes));
    appender->size += (int64_t)reader_left(&bytes);
    return place;
}

int64_t segments_append(struct segments *segments, enum segment_kind kind, struct reader head,
                        struct reader bytes)
{
    struct appender *appender = &segments->appenders[kind];
    int64_t place, now = clock_now(CLOCK_REALTIME);

    if (segments->db->failure || !make_room(segments, kind, now))
        return 0;
    if (appender->size == appender->committed)
        db_run(segments->db, "UPDATE segments SET written = ?2 WHERE id = ?1", DB_INT(appender->id),
               DB_INT(now));
    place = put(appender, head);
    put(appender, bytes);
    if (appender->waiting.size >= SEGMENT_WRITE_SIZE)
        flush(segments, appender);
    return place;
}

int64_t segments_amend(struct segments *segments, int64_t id, struct reader bytes)
{
    AUTO(let_go) struct appender old = {0};
    int64_t place;

    if (segments->appenders[SEGMENT_BLOCKS].id == id)
        return put(&segments->appenders[SEGMENT_BLOCKS], bytes);
    if (!take_up(segments, id, &old))
        return 0;
    if (old.size + (int64_t)reader_left(&bytes) > UINT32_MAX)
        return segments_append(segments, SEGMENT_BLOCKS, reader_of("", 0), bytes);
    place = put(&old, bytes);
    make_durable(segments, &old);
    return place;
}

void segments_end(struct segments *segments, enum segment_kind kind)
{
    segments->appenders[kind].begun = 0;
}

void segments_flush(struct segments *segments)
{
    for (int kind = 0; kind < SEGMENT_KINDS; kind++)
        flush(segments, &segments->appenders[kind]);
}

void segments_sync(struct segments *segments)
{
    for (int kind = 0; kind < SEGMENT_KINDS; kind++)
        make_durable(segments, &segments->appenders[kind]);
}

void segments_close(struct segments *segments)
{
    for (int kind = 0; kind < SEGMENT_KINDS; kind++) {
        struct appender *appender = &segments->appenders[kind];

        /* Half a write must not keep a full disk full. If this fails, take_up() cuts it off. */
        if (appender->size > appender->committed)
            (void)!ftruncate(appender->fd, appender->committed);
        let_go(appender);
    }
}

void segments_retire(struct segments *segments, int64_t id)
{
    for (int kind = 0; kind < SEGMENT_KINDS; kind++) {
        if (segments->appenders[kind].id == id)
            let_go(&segments->appenders[kind]);
    }
    db_run(segments->db, "UPDATE segments SET retired = 1 WHERE id = ?1", DB_INT(id));
}

void segments_unlink(struct segments *segments, int64_t id)
{
    char name[SEGMENT_NAME_SIZE];

    /* After a failure every query gives 0, so the reason to remove it may be none. */
    if (segments->db->failure)
        return;
    if (unlinkat(segments->folder, segment_name(name, id), 0) < 0 && errno != ENOENT)
        fail(segments, id, errno);
}

static int write_zeros(int fd, struct location bytes)
{
    AUTO_FREE void *zeros = calloc(1, (size_t)bytes.size);

    if (!zeros || lseek(fd, PLACE_OFFSET(bytes.place), SEEK_SET) < 0)
        return error_code(errno);
    return fs_write_all(fd, zeros, (size_t)bytes.size);
}

void segments_wipe(struct segments *segments, struct location bytes)
{
    int64_t id = PLACE_SEGMENT(bytes.place);
    AUTO_CLOSE int fd = open_segment(segments->folder, id, O_WRONLY);
    struct stat file;
    int r = MIN(fd, 0);

    if (fd == -ENOENT || bytes.size == 0 || segments->db->failure)
        return;
    if (r == 0 && fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                            PLACE_OFFSET(bytes.place), bytes.size) < 0)
        r = write_zeros(fd, bytes);
    if (r < 0)
        fail(segments, id, r);
    else if (fstat(fd, &file) == 0)
        db_run(segments->db, "UPDATE segments SET holes = ?2 WHERE id = ?1", DB_INT(id),
               DB_INT(MAX(file.st_size - file.st_blocks * STAT_BLOCK, 0)));
}

int segment_files_get(struct segment_files *files, int folder, int64_t id)
{
    __typeof__(&files->open[0]) slot = &files->open[(uint64_t)id % SEGMENT_FILES_MAX];
    int fd;

    if (id != 0 && slot->id == id)
        return slot->fd;
    fd = id != 0 ? open_segment(folder, id, O_RDONLY) : -ENOENT;
    if (fd < 0)
        return fd;
    if (slot->id)
        close(slot->fd);
    slot->id = id;
    slot->fd = fd;
    return fd;
}

void segment_files_close(struct segment_files *files)
{
    for (size_t i = 0; i < SEGMENT_FILES_MAX; i++) {
        if (files->open[i].id)
            close(files->open[i].fd);
        files->open[i].id = 0;
    }
}
