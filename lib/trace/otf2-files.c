/* Finds, checks and copies the files of an OTF2 archive, without decoding them. */
#include "trace/otf2-files.h"

#include "base/fs.h"
#include "base/text.h"
#include "trace/otf2-util.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define ANCHOR_SUFFIX ".otf2"
#define CHUNK_HEADER 0x03

/* What tracers leave beside an anchor. Other files there may be anything, and stay behind. */
static const char *const side_files[] = {"scorep.*", "MANIFEST.md", "*.cubex"};

/* Not blocking, in case it is a pipe. */
static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Gives 1 or 0, or a negative errno. */
static int is_anchor(const char *path)
{
    static const char magic[] = "OTF2";
    AUTO_CLOSE int fd = open_to_read(path);
    char head[2 + sizeof(magic)];

    if (fd < 0)
        return -errno;
    return pread(fd, head, sizeof(head), 0) == sizeof(head) && head[0] == CHUNK_HEADER &&
           memcmp(head + 2, magic, sizeof(magic)) == 0;
}

/* Every file starts with a chunk header and has an end mark, which `padding` bytes may follow. */
static int check_whole(const char *path, size_t padding, struct error *err)
{
    static const char end_mark[] = {0x02, 0x01};
    AUTO_CLOSE int fd = open_to_read(path);
    char tail[sizeof(end_mark) + 1];
    size_t size = sizeof(end_mark) + padding;
    struct stat status;
    char head;

    if (fd < 0 && errno == ENOENT)
        return error_set(err, ENOENT, "the trace lacks %s; copy the whole archive", path);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_system(err, errno, "cannot read %s", path);
    if (pread(fd, &head, 1, 0) != 1 || head != CHUNK_HEADER ||
        pread(fd, tail, size, status.st_size - (off_t)size) != (ssize_t)size ||
        !memmem(tail, size, end_mark, sizeof(end_mark)))
        return error_set(err, EBADMSG, "%s is cut short or damaged; copy or record the trace again",
                         path);
    return 0;
}

static bool has_anchor_suffix(const char *name)
{
    return fnmatch("?*" ANCHOR_SUFFIX, name, 0) == 0;
}

static int search_folder(const char *folder, char **anchor, struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(folder);
    AUTO_FREE char *found = NULL;
    AUTO_FREE char *damaged = NULL;

    if (!entries)
        return error_system(err, errno, "cannot read %s", folder);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *path = text_format("%s/%s", folder, entry->d_name);

        if (!path)
            return error_memory(err);
        if (!has_anchor_suffix(entry->d_name))
            continue;
        if (is_anchor(path) <= 0) {
            if (!damaged)
                damaged = TAKE(path);
        } else if (found) {
            return error_set(err, EINVAL, "%s holds more than one trace; name one: %s or %s",
                             folder, found, path);
        } else {
            found = TAKE(path);
        }
    }
    if (!found && !damaged)
        return error_set(err, ENOENT,
                         "%s holds no OTF2 trace; name an anchor file (*.otf2) or its folder",
                         folder);
    *anchor = found ? TAKE(found) : TAKE(damaged);
    return 0;
}

static int check_anchor(const char *path, struct error *err)
{
    int r = is_anchor(path);

    if (r < 0)
        return error_set(err, r,
                         "cannot read the trace %s: %s; name an anchor file (*.otf2) or its folder",
                         path, strerror(-r));
    if (r == 0)
        return error_set(err, EBADMSG,
                         "%s is damaged or not an OTF2 trace; name an anchor file (*.otf2) or its "
                         "folder",
                         path);
    if (!has_anchor_suffix(basename(path)))
        return error_set(err, EINVAL,
                         "%s is an OTF2 anchor, but OTF2 reads one only as NAME.otf2; rename it",
                         path);
    return check_whole(path, 1, err);
}

int otf2_files_find(const char *path, struct otf2_files *files, struct error *err)
{
    AUTO(otf2_files_free) struct otf2_files found = {0};
    AUTO_FREE char *definitions = NULL;
    struct stat status;
    const char *name;
    int r = 0;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        r = search_folder(path, &found.anchor, err);
    else
        found.anchor = strdup(path);
    if (r == 0)
        r = found.anchor ? check_anchor(found.anchor, err) : error_memory(err);
    if (r < 0)
        return r;
    name = basename(found.anchor);
    found.folder =
        name == found.anchor ? strdup(".") : strndup(found.anchor, MAX(name - found.anchor - 1, 1));
    found.name = strndup(name, strlen(name) - strlen(ANCHOR_SUFFIX));
    found.events = strndup(found.anchor, strlen(found.anchor) - strlen(ANCHOR_SUFFIX));
    if (found.events)
        definitions = text_format("%s.def", found.events);
    if (!found.folder || !found.name || !definitions)
        return error_memory(err);
    r = check_whole(definitions, 0, err);
    if (r < 0)
        return r;
    *files = found;
    found = (struct otf2_files){0};
    return 0;
}

void otf2_files_free(struct otf2_files *files)
{
    free(files->folder);
    free(files->name);
    free(files->anchor);
    free(files->events);
}

int otf2_files_check_location(const struct otf2_files *files, uint64_t location, bool has_events,
                              struct error *err)
{
    AUTO_FREE char *events = text_format("%s/%" PRIu64 ".evt", files->events, location);
    AUTO_FREE char *definitions = text_format("%s/%" PRIu64 ".def", files->events, location);
    int r;

    if (!events || !definitions)
        return error_memory(err);
    r = check_whole(events, 0, err);
    if (r < 0 && (r != -ENOENT || has_events))
        return r;
    r = check_whole(definitions, 0, err);
    return r == -ENOENT ? 0 : r;
}

uint64_t otf2_records_bound(const char *path)
{
    struct stat status;

    return path && stat(path, &status) == 0 ? (uint64_t)status.st_size + 1 : 1;
}

/* Shares the blocks where the file system can, and else lets the kernel copy them. */
static int copy_content(int from, int to)
{
    ssize_t copied;

    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    while ((copied = copy_file_range(from, NULL, to, NULL, GIB, 0)) > 0)
        continue;
    /* It refuses some pairs of file systems; a real failure comes again here. */
    if (copied < 0) {
        while ((copied = sendfile(to, from, NULL, GIB)) > 0)
            continue;
    }
    return copied < 0 ? -errno : 0;
}

/* A file that is already there stays: it is one that attaching wrote, or none of its business. */
static int carry_file(const char *from_folder, const char *from_name, const char *to_path,
                      bool may_link, struct error *err)
{
    AUTO_FREE char *from_path = text_format("%s/%s", from_folder, from_name);
    AUTO_CLOSE int from = -1;
    AUTO_CLOSE int to = -1;
    struct stat status;
    int r;

    if (!from_path || !to_path)
        return error_memory(err);
    from = open_to_read(from_path);
    if (from < 0 || fstat(from, &status) < 0)
        return error_system(err, errno, "cannot read %s", from_path);
    if (!S_ISREG(status.st_mode))
        return 0;
    if (may_link && linkat(AT_FDCWD, from_path, AT_FDCWD, to_path, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    to = open(to_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (to < 0 && errno == EEXIST)
        return 0;
    r = to < 0 ? -errno : copy_content(from, to);
    if (r == 0 && close(TAKE_FD(to)) < 0)
        r = -errno;
    return r < 0 ? error_system(err, r, "cannot copy %s", from_path) : 0;
}

static int carry_locations(const struct otf2_files *files, const char *folder, bool may_link,
                           struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(files->events);
    int r = 0;

    if (!entries)
        return errno == ENOENT ? 0 : error_system(err, errno, "cannot read %s", files->events);
    for (const struct dirent *entry; r == 0 && (entry = readdir(entries));) {
        AUTO_FREE char *to = text_format("%s/" ARCHIVE_NAME "/%s", folder, entry->d_name);

        r = carry_file(files->events, entry->d_name, to, may_link, err);
    }
    return r;
}

bool otf2_is_side_file(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(side_files); i++) {
        if (fnmatch(side_files[i], name, 0) == 0)
            return true;
    }
    return false;
}

int otf2_files_carry(const struct otf2_files *files, const char *folder, bool may_link,
                     struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(files->folder);
    int r;

    if (!entries)
        return error_system(err, errno, "cannot read %s", files->folder);
    r = carry_locations(files, folder, may_link, err);
    for (const struct dirent *entry; r == 0 && (entry = readdir(entries));) {
        const char *rest = text_after(entry->d_name, files->name);
        AUTO_FREE char *to = NULL;

        if (rest && (text_equal(rest, ".marker") || fnmatch(".[0-9]*.thumb", rest, 0) == 0)) {
            to = text_format("%s/" ARCHIVE_NAME "%s", folder, rest);
            /* An empty thumbnail stands there, so that the anchor counts it. */
            if (to)
                unlink(to);
        } else if (otf2_is_side_file(entry->d_name)) {
            to = text_format("%s/%s", folder, entry->d_name);
        } else {
            continue;
        }
        r = carry_file(files->folder, entry->d_name, to, may_link, err);
    }
    return r;
}
