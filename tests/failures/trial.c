/* Reads, copies and compares the files of a scene. */
#include "tests/failures/trial.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/text.h"
#include "tests/failures/saboteur.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <zlib.h>

void trial_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;

    saboteur_pause();
    fprintf(stderr, "%s:%d: ", basename(file), line);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

struct buf trial_read(int fd)
{
    struct buf content = {0};
    struct stat status;

    insist(fstat(fd, &status) == 0 && buf_reserve(&content, (size_t)status.st_size + 1));
    insist(pread(fd, content.data, (size_t)status.st_size, 0) == status.st_size);
    content.size = (size_t)status.st_size;
    content.data[content.size] = '\0';
    return content;
}

struct buf trial_read_file(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    insist_that(fd >= 0, "cannot read %s", path);
    return trial_read(fd);
}

void trial_write(const char *path, const void *bytes, size_t size)
{
    AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    insist_that(fd >= 0 && fs_write_all(fd, bytes, size) == 0, "cannot write %s", path);
}

void trial_copy_file(const char *from, const char *to)
{
    AUTO(buf_free) struct buf content = trial_read_file(from);

    trial_write(to, content.data, content.size);
}

static int is_named(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

void trial_walk(const char *folder, const char *copy, file_visit *visit)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_named, alphasort);

    insist_that(count >= 0, "cannot read %s", folder);
    insist(!copy || (fs_remove_tree(copy) == 0 && mkdir(copy, 0700) == 0));
    for (int i = 0; i < count; free(entries[i++])) {
        AUTO_FREE char *from = text_format("%s/%s", folder, entries[i]->d_name);
        AUTO_FREE char *to = copy ? text_format("%s/%s", copy, entries[i]->d_name) : NULL;

        if (entries[i]->d_type == DT_DIR)
            trial_walk(from, to, visit);
        else
            visit(from, to);
    }
}

static uint64_t digest;

static void add_to_digest(const char *path, const char *copy UNUSED)
{
    AUTO(buf_free) struct buf content = trial_read_file(path);

    digest = hash_number(hash_text(digest, strchr(path, '/') ?: ""),
                         crc32(0, content.data, content.size));
}

uint64_t trial_digest(const char *path)
{
    struct stat status;

    digest = 0;
    insist_that(stat(path, &status) == 0, "%s is missing", path);
    if (S_ISDIR(status.st_mode))
        trial_walk(path, NULL, add_to_digest);
    else
        add_to_digest(path, NULL);
    return digest;
}

size_t trial_count_entries(const char *folder)
{
    AUTO(closedir_p) DIR *entries = opendir(folder);
    size_t count = 0;

    insist(entries);
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += is_named(entry);
    return count;
}
