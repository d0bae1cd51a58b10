/* Operations on files and folders that take more than one system call. */
#include "base/fs.h"

#include "base/text.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

DIR *fs_open_folder(int at, const char *path)
{
    int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (!folder)
        close_p(&fd);
    return folder;
}

int fs_write_all(int fd, const void *bytes, size_t size)
{
    for (const char *at = bytes; size > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, size));

        if (written < 0)
            return -errno;
        at += written;
        size -= (size_t)written;
    }
    return 0;
}

int fs_make_folder(const char *path, mode_t mode, struct error *err)
{
    AUTO_FREE char *parent = strdup(path);
    struct stat status;

    if (!parent)
        return error_memory(err);
    for (char *at = parent; *at; at++) {
        if (at == parent || *at != '/' || !at[strspn(at, "/")])
            continue;
        *at = '\0';
        if (mkdir(parent, 0777) < 0 && errno != EEXIST)
            return error_system(err, errno, "cannot make the folder %s", path);
        *at = '/';
    }
    if (mkdir(path, mode) < 0 && errno != EEXIST)
        return error_system(err, errno, "cannot make the folder %s", path);
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_set(err, ENOTDIR, "%s is not a folder", path);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *walk UNUSED)
{
    return remove(path);
}

int fs_remove_tree(const char *path)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        return -errno;
    return 0;
}

int fs_replace_file(const char *path, const void *bytes, size_t size, struct error *err)
{
    AUTO_FREE char *draft = text_format("%s.new", path);
    AUTO_CLOSE int fd = -1;
    int r;

    if (!draft)
        return error_memory(err);
    fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_system(err, errno, "cannot write %s", path);
    r = fs_write_all(fd, bytes, size);
    if (r == 0 && (fsync(fd) < 0 || rename(draft, path) < 0))
        r = -errno;
    if (r < 0) {
        unlink(draft);
        return error_system(err, r, "cannot write %s", path);
    }
    return 0;
}

int fs_state_folder(const char *name, char **path, struct error *err)
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    const char *service = getenv("STATE_DIRECTORY");
    AUTO_FREE char *system = text_format(LOCALSTATEDIR "/lib/rankmon/%s", name);
    struct stat status;
    char *folder;

    if (!system)
        return error_memory(err);
    if (service && service[0] == '/')
        folder = strndup(service, strcspn(service, ":"));
    /* The service's user also runs the program outside its unit, as for a backup. */
    else if (geteuid() == 0 || (stat(system, &status) == 0 && status.st_uid == geteuid()))
        folder = strdup(system);
    else if (state && state[0] == '/')
        folder = text_format("%s/rankmon/%s", state, name);
    else if (home && home[0] == '/')
        folder = text_format("%s/.local/state/rankmon/%s", home, name);
    else
        return error_set(err, ENOENT, "HOME is not set, so there is no default folder");
    if (!folder)
        return error_memory(err);
    *path = folder;
    return 0;
}
