/* Reads and writes the spool's files. */
#include "daemon/spool-file.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "daemon/sources/procfile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define NAME_SIZE 32
#define PROBE_NAME ".probe"

static const char *name_of(char name[NAME_SIZE], uint64_t number)
{
    snprintf(name, NAME_SIZE, "%012" PRIu64 ".frames", number);
    return name;
}

int spool_folder_open(const char *state, const char *node, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s.spool", state, node);
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + SPOOL_LOCK_WAIT;
    AUTO_CLOSE int fd = -1;
    int r = path ? fs_make_folder(state, 0700, err) : error_memory(err);

    /* The frames name every user's tasks. */
    if (r == 0)
        r = fs_make_folder(path, 0700, err);
    if (r < 0)
        return r;
    fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) < 0)
        return error_system(err, errno, "cannot write in the folder %s", path);
    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (clock_now(CLOCK_MONOTONIC) > deadline)
            return error_set(err, EBUSY, "another rankmond is using %s", path);
        poll(NULL, 0, SHORT_PAUSE / MSEC);
    }
    return TAKE_FD(fd);
}

static int by_number(const void *a, const void *b)
{
    return ORDER(((const struct spool_file *)a)->number, ((const struct spool_file *)b)->number);
}

int spool_folder_list(int folder, spool_files *files)
{
    AUTO(closedir_p) DIR *entries = fs_open_folder(folder, ".");
    const struct dirent *entry;

    if (!entries)
        return -errno;
    while ((entry = readdir(entries))) {
        uint64_t number = strtoull(entry->d_name, NULL, 10);
        char name[NAME_SIZE];
        struct stat status;

        if (!text_equal(entry->d_name, name_of(name, number)) ||
            fstatat(folder, name, &status, 0) < 0 || !S_ISREG(status.st_mode))
            continue;
        if (!array_add(files))
            return -ENOMEM;
        files->items[files->count - 1] = (struct spool_file){number, (size_t)status.st_size};
    }
    array_sort(files, by_number);
    return 0;
}

/* An overlay hides its upper layer's type, but only a file on a disk has extents to ask for. */
static bool overlay_is_in_memory(int folder)
{
    AUTO_CLOSE int fd =
        openat(folder, PROBE_NAME, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    unlinkat(folder, PROBE_NAME, 0);
    return ioctl(fd, FS_IOC_FIEMAP, &(struct fiemap){.fm_length = 1}) < 0;
}

size_t spool_folder_bound(int folder, size_t used, int64_t interval)
{
    size_t day = SPOOL_SIZE_DEFAULT * SEC / MIN(interval, SEC);
    struct statfs system;

    if (fstatfs(folder, &system) < 0 || system.f_type == TMPFS_MAGIC ||
        (uint32_t)system.f_type == RAMFS_MAGIC ||
        (system.f_type == OVERLAYFS_SUPER_MAGIC && overlay_is_in_memory(folder)))
        return SPOOL_SIZE_IN_MEMORY;
    return MAX(MIN(day, (used + system.f_bavail * (size_t)system.f_bsize) / SPOOL_DISK_SHARE),
               (size_t)SPOOL_SIZE_IN_MEMORY);
}

int spool_file_write(int folder, uint64_t number, const struct hello *hello,
                     const struct buf *frames, size_t written, bool sync)
{
    int flags = O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (written == 0 ? O_CREAT : 0);
    char name[NAME_SIZE];
    AUTO_CLOSE int fd = openat(folder, name_of(name, number), flags, 0600);
    AUTO(buf_free) struct buf greeting = {0};
    int r = 0;

    if (fd < 0)
        return -errno;
    frame_write(&greeting, &(struct frame){.type = FRAME_HELLO, .hello = *hello});
    if (greeting.failed)
        return -ENOMEM;
    /* A write that failed left only the start of these same bytes, which this one covers. */
    if (written == 0)
        r = fs_write_all(fd, greeting.data, greeting.size);
    else if (lseek(fd, (off_t)(greeting.size + written), SEEK_SET) < 0)
        r = -errno;
    if (r == 0)
        r = fs_write_all(fd, frames->data + written, frames->size - written);
    /* Only now, since what it held may be all that a full disk has room for. */
    if (r == 0 && written == 0 && ftruncate(fd, (off_t)(greeting.size + frames->size)) < 0)
        r = -errno;
    if (r == 0 && sync && (fdatasync(fd) < 0 || (fsync(folder) < 0 && errno != EINVAL)))
        r = -errno;
    return r;
}

int spool_file_read(int folder, uint64_t number, struct hello *hello, struct buf *frames,
                    struct error *err)
{
    AUTO(buf_free) struct buf bytes = {0};
    char name[NAME_SIZE];
    int r = procfile_load(folder, &bytes, "%s", name_of(name, number));

    if (r < 0)
        return error_system(err, r, "cannot read %s", name);
    for (size_t at = 0; at < bytes.size; at += (size_t)r) {
        struct frame frame;

        r = frame_read(bytes.data + at, bytes.size - at, &frame, err);
        if (r == 0)
            break;
        if (r < 0)
            return error_set(err, r, "%s: %s", name, err->text);
        if ((at == 0) != (frame.type == FRAME_HELLO))
            return error_set(err, EBADMSG, "%s does not have one greeting, at its start", name);
        if (frame.type == FRAME_HELLO)
            *hello = frame.hello;
        if (frame.type == FRAME_DATA)
            buf_put(frames, bytes.data + at, (size_t)r);
        if (frames->failed)
            return error_memory(err);
    }
    return 0;
}

void spool_file_remove(int folder, uint64_t number)
{
    char name[NAME_SIZE];

    unlinkat(folder, name_of(name, number), 0);
}
