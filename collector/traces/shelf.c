/* Names, lists, opens and copies the files of imported traces. */
#include "collector/traces/shelf.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/waiting.h"
#include "collector/store/store.h"
#include "timeline/timeline.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

static const char *store_folder(const struct store *store, char folder[PATH_MAX])
{
    return dirname(text_copy(folder, PATH_MAX, store->path));
}

/* NULL when out of memory. */
static char *path_in(const char *folder, const struct shelved *file)
{
    return text_format("%s/" TIMELINE_FOLDER "/%u/%s." TIMELINE_ID "%s", folder, file->uid,
                       file->job, file->id, file->whole ? "" : TIMELINE_UNFINISHED);
}

static char *path_of(const struct store *store, const struct shelved *file)
{
    char folder[PATH_MAX];

    return path_in(store_folder(store, folder), file);
}

void shelf_list_free(struct shelf_list *list)
{
    free(list->files.items);
}

/* Gives false for a name that is not one of ours. */
static bool parse_name(const char *name, struct shelved *file)
{
    size_t length = strcspn(name, ".");
    const char *id = name + length + 1;

    if (length == 0 || length >= sizeof(file->job) || !name[length] ||
        strspn(id, "0123456789abcdef") != TIMELINE_ID_SIZE - 1)
        return false;
    text_copy(file->job, length + 1, name);
    file->id = strtoull(id, NULL, 16);
    file->whole = !id[TIMELINE_ID_SIZE - 1];
    return file->whole || text_equal(id + TIMELINE_ID_SIZE - 1, TIMELINE_UNFINISHED);
}

static int list_user(const char *traces, uid_t uid, const char *job, struct shelf_list *list)
{
    AUTO_FREE char *path = text_format("%s/%u", traces, uid);
    AUTO(closedir_p) DIR *folder = path ? opendir(path) : NULL;

    if (!folder)
        return errno == ENOENT ? 0 : error_code(errno);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct shelved file = {.uid = uid};
        struct stat facts;

        if (!parse_name(entry->d_name, &file) || (job && !text_equal(file.job, job)) ||
            fstatat(dirfd(folder), entry->d_name, &facts, 0) < 0)
            continue;
        file.size = facts.st_size;
        file.used = MIN(facts.st_size, facts.st_blocks * S_BLKSIZE);
        file.written = facts.st_mtim.tv_sec * SEC + facts.st_mtim.tv_nsec;
        if (!array_add(&list->files))
            return -ENOMEM;
        list->files.items[list->files.count - 1] = file;
    }
    return 0;
}

static int list_users(const char *traces, const char *job, struct shelf_list *list)
{
    AUTO(closedir_p) DIR *folder = opendir(traces);
    int r = folder || errno == ENOENT ? 0 : error_code(errno);
    int64_t uid;

    for (const struct dirent *entry; r == 0 && folder && (entry = readdir(folder));) {
        if (text_to_integer(entry->d_name, 0, UINT32_MAX, &uid) == 0)
            r = list_user(traces, (uid_t)uid, job, list);
    }
    return r;
}

static int compare_age(const void *left, const void *right)
{
    const struct shelved *a = left, *b = right;

    return a->written != b->written ? ORDER(a->written, b->written) : ORDER(a->id, b->id);
}

int shelf_list(const struct store *store, const uid_t *uid, const char *job,
               struct shelf_list *list)
{
    char folder[PATH_MAX];
    AUTO_FREE char *traces = text_format("%s/" TIMELINE_FOLDER, store_folder(store, folder));
    int r;

    if (!traces)
        return -ENOMEM;
    r = uid ? list_user(traces, *uid, job, list) : list_users(traces, job, list);
    array_sort(&list->files, compare_age);
    return r;
}

static int open_in(const char *folder, const struct shelved *file, int flags)
{
    AUTO_FREE char *path = path_in(folder, file);
    char parent[PATH_MAX];
    int r = path ? 0 : -ENOMEM;

    if (r == 0 && flags & O_CREAT)
        r = fs_make_folder(dirname(text_copy(parent, sizeof(parent), path)), 0700, NULL);
    if (r < 0)
        return r;
    r = open(path, flags | O_CLOEXEC, 0600);
    return r < 0 ? error_code(errno) : r;
}

int shelf_open(const struct store *store, const struct shelved *file, int flags)
{
    char folder[PATH_MAX];

    return open_in(store_folder(store, folder), file, flags);
}

int shelf_remove(const struct store *store, const struct shelved *file)
{
    AUTO_FREE char *path = path_of(store, file);

    return path && unlink(path) == 0 ? 0 : error_code(errno);
}

static uint64_t stamp_of(const struct timeline_file *timeline)
{
    struct stat facts = {0};

    fstat(timeline->fd, &facts);
    return hash_number(hash_number(facts.st_ino, timeline->summary.checksum),
                       (uint64_t)facts.st_mtim.tv_sec * SEC + (uint64_t)facts.st_mtim.tv_nsec)
           << 1;
}

static atomic_ullong *slot_of(struct store *store, uint64_t stamp)
{
    return &store->shelf.checked[stamp / 2 % TRACES_CHECKED_KEPT];
}

void shelf_trust(struct store *store, const struct timeline_file *timeline)
{
    uint64_t stamp = stamp_of(timeline);

    *slot_of(store, stamp) = stamp;
}

int shelf_read(const struct store *store, const struct shelved *file,
               struct timeline_file *timeline)
{
    timeline->fd = shelf_open(store, file, O_RDONLY);
    return timeline->fd < 0 ? timeline->fd : timeline_read_head(timeline);
}

static bool goes_on(void *db)
{
    return db_goes_on(db);
}

int shelf_verify(struct db *db, const struct timeline_file *timeline)
{
    uint64_t stamp = stamp_of(timeline), known = *slot_of(db->store, stamp);
    int r;

    if (known / 2 == stamp / 2)
        return known == stamp ? 0 : -EBADMSG;
    r = timeline_verify(timeline, goes_on, db);
    if (r == 0 || r == -EBADMSG)
        *slot_of(db->store, stamp) = stamp + (r < 0);
    return r;
}

/* The file's name, and those of the two folders above it, which may be new. */
static int sync_names(const char *folder, const struct shelved *file)
{
    AUTO_FREE char *path = path_in(folder, file);
    int r = path ? 0 : -ENOMEM;

    for (int level = 0; r == 0 && level < 3; level++) {
        AUTO_CLOSE int fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

        if (fd < 0 || fsync(fd) < 0)
            r = error_code(errno);
    }
    return r;
}

int shelf_commit(const struct store *store, struct shelved *upload)
{
    AUTO_FREE char *from = path_of(store, upload);
    AUTO_FREE char *to = NULL;
    char folder[PATH_MAX];

    upload->whole = true;
    to = path_of(store, upload);
    if (!from || !to || rename(from, to) < 0)
        return error_code(errno);
    return sync_names(store_folder(store, folder), upload);
}

void shelf_changed(struct store *store)
{
    HOLD(&store->shelf.lock);

    store->shelf.changed = true;
    pthread_cond_signal(&store->shelf.wake);
}

static int copy_file(const struct store *store, const struct shelved *file, const char *to)
{
    AUTO_CLOSE int in = shelf_open(store, file, O_RDONLY);
    AUTO_CLOSE int out = in < 0 ? in : open_in(to, file, O_WRONLY | O_CREAT | O_EXCL);
    /* Retention goes by this time. */
    const struct timespec written = {file->written / SEC, file->written % SEC};
    ssize_t sent = 1;

    if (out < 0)
        return in == -ENOENT ? 0 : out;
    while (sent > 0)
        sent = sendfile(out, in, NULL, IMPORT_PIECE_SIZE);
    if (sent < 0 || futimens(out, (const struct timespec[]){written, written}) < 0 ||
        fsync(out) < 0)
        return error_code(errno);
    return sync_names(to, file);
}

int shelf_copy(const struct store *store, const char *to, struct error *err)
{
    AUTO(shelf_list_free) struct shelf_list list = {0};
    int r = shelf_list(store, NULL, NULL, &list);

    for (size_t i = 0; r == 0 && i < list.files.count; i++) {
        if (list.files.items[i].whole)
            r = copy_file(store, &list.files.items[i], to);
    }
    return r < 0 ? error_system(err, r, "cannot copy the imported traces to %s", to) : 0;
}
