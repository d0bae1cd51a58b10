/*
 * Stands in for the calls that write and sync files. A write that fails may have written a part.
 * After a sync that fails, all that was written since the last one is gone, as Linux allows.
 */
#include "base/buf.h"
#include "base/macros.h"
#include "base/map.h"
#include "tests/failures/saboteur.h"
#include "tests/failures/trial.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Libraries call these by either name. */
#define STAND_IN(type, name, ...)                                                                  \
    type fake_##name(__VA_ARGS__) __asm__(#name);                                                  \
    type fake_##name(__VA_ARGS__)
#define ALSO_64(name)                                                                              \
    __typeof__(fake_##name) fake_##name##64 __asm__(#name "64") __attribute__((alias(#name)))
#define NEXT(name) ((__typeof__(name) *)find_next(#name))

struct file {
    int fd; /* it keeps the inode's number from being used again */
    struct buf synced;
};

static struct map files; /* by inode; all others are as they were synced */
static bool cut_short;   /* the last write was, and so the next one fails */

static void *find_next(const char *name)
{
    AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();

    return dlsym(RTLD_NEXT, name);
}

static void take_as_synced(struct file *file)
{
    buf_free(&file->synced);
    file->synced = trial_read(file->fd);
}

/* NULL for what is not a file of the trial's. */
static struct file *file_of(int fd)
{
    const struct plan *plan = saboteur_plan();
    AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();
    struct stat status;
    struct file *file;
    char path[32];

    if (!plan || plan->calls < CALLS_WRITE || fd <= STDERR_FILENO || fstat(fd, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return NULL;
    file = map_get(&files, status.st_ino);
    if (file)
        return file;
    file = calloc(1, sizeof(*file));
    insist(file && map_put(&files, status.st_ino, file) == 0);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    file->fd = open(path, O_RDWR | O_CLOEXEC);
    take_as_synced(file);
    return file;
}

void saboteur_forget_files(void)
{
    AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();
    struct file *file;

    for (size_t at = 0; (file = map_next(&files, &at)); free(file)) {
        close(file->fd);
        buf_free(&file->synced);
    }
    map_free(&files);
}

static void lose_unsynced(const char *from, const char *to)
{
    struct stat status;
    const struct file *file = stat(from, &status) == 0 ? map_get(&files, status.st_ino) : NULL;

    if (file)
        trial_write(to, file->synced.data, file->synced.size);
    else
        trial_copy_file(from, to);
}

void saboteur_cut_power(const char *folder, const char *copy)
{
    AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();

    trial_walk(folder, copy, lose_unsynced);
}

static int refuse(void)
{
    errno = saboteur_plan()->lasting ? ENOSPC : EIO;
    return -1;
}

static bool has_no_room(void)
{
    return saboteur_strikes(CALLS_WRITE) && refuse();
}

/* Gives how many of the bytes are to be written, or -1. */
static ssize_t room_for(int fd, size_t size)
{
    bool first = !saboteur_has_struck();

    if (!file_of(fd))
        return (ssize_t)size;
    if (cut_short) {
        cut_short = false;
        return refuse();
    }
    if (!has_no_room())
        return (ssize_t)size;
    cut_short = first && size > 1;
    return cut_short ? (ssize_t)size / 2 : -1;
}

STAND_IN(ssize_t, write, int fd, const void *bytes, size_t size)
{
    ssize_t room = room_for(fd, size);

    return room < 0 ? -1 : syscall(SYS_write, fd, bytes, room);
}

STAND_IN(ssize_t, pwrite, int fd, const void *bytes, size_t size, off_t at)
{
    ssize_t room = room_for(fd, size);

    return room < 0 ? -1 : syscall(SYS_pwrite64, fd, bytes, room, at);
}
ALSO_64(pwrite);

STAND_IN(int, ftruncate, int fd, off_t size)
{
    return file_of(fd) && has_no_room() ? -1 : (int)syscall(SYS_ftruncate, fd, size);
}
ALSO_64(ftruncate);

STAND_IN(ssize_t, copy_file_range, int from, off_t *from_at, int to, off_t *to_at, size_t size,
         unsigned flags)
{
    return has_no_room() ? -1 : syscall(SYS_copy_file_range, from, from_at, to, to_at, size, flags);
}

STAND_IN(ssize_t, sendfile, int to, int from, off_t *at, size_t size)
{
    return has_no_room() ? -1 : syscall(SYS_sendfile, to, from, at, size);
}
ALSO_64(sendfile);

static int open_within(int folder, const char *path, int flags, va_list rest)
{
    bool makes = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = makes ? va_arg(rest, mode_t) : 0;

    if (makes && faccessat(folder, path, F_OK, 0) < 0 && has_no_room())
        return -1;
    return (int)syscall(SYS_openat, folder, path, flags, mode);
}

STAND_IN(int, open, const char *path, int flags, ...)
{
    va_list rest;
    int fd;

    va_start(rest, flags);
    fd = open_within(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}
ALSO_64(open);

STAND_IN(int, openat, int folder, const char *path, int flags, ...)
{
    va_list rest;
    int fd;

    va_start(rest, flags);
    fd = open_within(folder, path, flags, rest);
    va_end(rest);
    return fd;
}
ALSO_64(openat);

STAND_IN(int, mkdir, const char *path, mode_t mode)
{
    return access(path, F_OK) < 0 && has_no_room() ? -1 : mkdirat(AT_FDCWD, path, mode);
}

STAND_IN(int, rename, const char *from, const char *to)
{
    return has_no_room() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

STAND_IN(int, renameat2, int from_folder, const char *from, int to_folder, const char *to,
         unsigned flags)
{
    return has_no_room() ? -1
                         : (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

/* A stream's own writes do not come through here. */
STAND_IN(size_t, fwrite, const void *items, size_t size, size_t count, FILE *stream)
{
    if (file_of(fileno(stream)) && has_no_room())
        return 0;
    return NEXT(fwrite)(items, size, count, stream);
}

STAND_IN(int, fclose, FILE *stream)
{
    if (__fpending(stream) == 0 || !file_of(fileno(stream)) || !has_no_room())
        return NEXT(fclose)(stream);
    __fpurge(stream);
    NEXT(fclose)(stream);
    return refuse();
}

/* The file keeps its size, with zeros in what was added. */
static void revert(const struct file *file)
{
    off_t size = lseek(file->fd, 0, SEEK_END);

    insist(ftruncate(file->fd, 0) == 0);
    insist(pwrite(file->fd, file->synced.data, file->synced.size, 0) >= 0);
    insist(ftruncate(file->fd, size) == 0);
}

STAND_IN(int, fsync, int fd)
{
    struct file *file = file_of(fd);
    bool fails = saboteur_strikes(CALLS_SYNC);

    if (file) {
        AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();

        if (fails)
            revert(file);
        take_as_synced(file);
    }
    return fails ? refuse() : 0;
}

STAND_IN(int, fdatasync, int fd)
{
    return fake_fsync(fd);
}
