/* Tells rankmon's own results from a user's files, and clears and locks a folder of them. */
#include "cli/output-guard.h"

#include "base/fs.h"
#include "base/text.h"
#include "cli/output-folder.h"
#include "cli/run-folder.h"
#include "trace/otf2-files.h"
#include "trace/writer.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <zlib.h>

#define MARKER_NAME ".rankmon-output"
#define MARKER_TEXT "rankmon output 1\n"

static bool is_dot(const char *name)
{
    return text_equal(name, ".") || text_equal(name, "..");
}

static bool is_result(const char *name)
{
    static const char *const patterns[] = {"traces",        "traces.otf2",    "traces.def",
                                           "traces.marker", "traces.*.thumb", "launch-[0-9]*",
                                           RUN_MANIFEST,    RUN_STORE,        RUN_WORK,
                                           "statistics",    RUN_ANNEX,        RUN_PAGE};

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

/* `folder` may be AT_FDCWD. */
static bool is_our_json(int folder, const char *name)
{
    char head[sizeof(JSON_TRACE_START)] = "";
    AUTO_CLOSE int fd = -1;
    struct stat status;
    gzFile file;

    if (fstatat(folder, name, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return false;
    fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    file = fd < 0 ? NULL : gzdopen(TAKE_FD(fd), "rb");
    if (file) {
        gzread(file, head, sizeof(head) - 1);
        gzclose(file);
    }
    return text_equal(head, JSON_TRACE_START);
}

int output_folder_lock(const char *path, struct error *err)
{
    AUTO_FREE char *marker = text_format("%s/" MARKER_NAME, path);
    AUTO_CLOSE int fd = marker ? open(marker, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;

    if (fd < 0)
        return error_system(err, errno, "cannot write in %s", path);
    /* Some cluster file systems have no locks, and must work all the same. */
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(err, EBUSY, "a run is still writing %s; wait for it to end", path);
    return TAKE_FD(fd);
}

int output_guard_folder(const char *path, bool force, bool whole, struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(path);
    char theirs[NAME_MAX + 1] = "";
    AUTO_CLOSE int lock = -1;
    bool empty = true;
    bool ours = false;

    if (!entries && errno == ENOENT)
        return 0;
    if (!entries)
        return error_set(err, errno, "cannot use %s: %s; give -o another folder", path,
                         strerror(errno));
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;

        empty &= is_dot(name);
        if (text_equal(name, MARKER_NAME))
            ours = true;
        else if (!is_dot(name) && !is_result(name) && !otf2_is_side_file(name) &&
                 !is_our_json(dirfd(entries), name))
            text_copy(theirs, sizeof(theirs), name);
    }
    if (empty)
        return 0;
    if (!ours)
        return error_set(
            err, EEXIST,
            "%s exists and rankmon did not write it, so it is kept; give -o a new folder", path);
    if (!force)
        return error_set(err, EEXIST, "%s exists; give -o a new folder, or --force to replace it",
                         path);
    if (whole && theirs[0])
        return error_set(
            err, EEXIST,
            "%s holds %s, which rankmon did not write; move that away, or give -o a new folder",
            path, theirs);
    lock = output_folder_lock(path, err);
    return lock < 0 ? lock : 1;
}

int output_guard_file(const char *path, bool force, struct error *err)
{
    if (access(path, F_OK) < 0)
        return errno == ENOENT ? 0 : error_system(err, errno, "cannot use %s", path);
    if (!is_our_json(AT_FDCWD, path))
        return error_set(
            err, EEXIST,
            "%s exists and rankmon did not write it, so it is kept; give -o a new file", path);
    return force ? 0
                 : error_set(err, EEXIST, "%s exists; give -o a new file, or --force to replace it",
                             path);
}

int output_guard_mark(const char *path, struct error *err)
{
    AUTO_FREE char *marker = text_format("%s/" MARKER_NAME, path);
    int r = marker ? fs_make_folder(path, 0777, err) : error_memory(err);

    if (r == 0)
        r = fs_replace_file(marker, MARKER_TEXT, strlen(MARKER_TEXT), NULL);
    return r < 0 ? error_set(err, r, "cannot write %s: %s; give -o a place that you can write to",
                             path, strerror(-r))
                 : 0;
}

int output_folder_clear(const char *path, const char *const *spared, struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(path);

    if (!entries)
        return error_system(err, errno, "cannot replace %s", path);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *inside = text_format("%s/%s", path, entry->d_name);
        bool goes = is_result(entry->d_name);
        int r = inside ? 0 : -ENOMEM;

        for (size_t i = 0; spared && spared[i]; i++)
            goes &= !text_equal(entry->d_name, spared[i]);
        if (r == 0 && goes)
            r = fs_remove_tree(inside);
        if (r < 0)
            return error_system(err, r, "cannot replace %s", path);
    }
    return 0;
}

int output_folder_claim(const char *path, bool force, struct error *err)
{
    AUTO_CLOSE int lock = -1;
    int r = output_guard_folder(path, force, false, err);

    if (r == 0)
        r = output_guard_mark(path, err);
    if (r < 0)
        return r;
    lock = output_folder_lock(path, err);
    r = lock < 0 ? lock : output_folder_clear(path, NULL, err);
    return r < 0 ? r : TAKE_FD(lock);
}
