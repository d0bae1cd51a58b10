/* Reads files of /proc and /sys through a root descriptor. */
#include "daemon/sources/procfile.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <stdarg.h>

#define READ_SIZE_LEAST 4096 /* no page is smaller */
#define SHORT_LINE_MAX 1024

struct procfile procfile_at(int root, const char *path)
{
    return (struct procfile){.root = root, .path = path, .fd = -1};
}

void procfile_close(struct procfile *file)
{
    close_p(&file->fd);
    file->fd = -1;
    buf_free(&file->text);
}

/* The kernel ends a read at the last record that fits a page. One below `full` is the file's end.
 */
static int read_whole(int fd, struct buf *text, ssize_t full)
{
    ssize_t size;

    buf_clear(text);
    do {
        if (text->size > PROCFILE_SIZE_MAX)
            return -EFBIG;
        if (!buf_reserve(text, READ_SIZE_LEAST))
            return -ENOMEM;
        size = TEMP_FAILURE_RETRY(
            pread(fd, text->data + text->size, text->capacity - text->size, (off_t)text->size));
        if (size < 0)
            return error_code(errno);
        text->size += (size_t)size;
    } while (size >= full);
    text->data[text->size] = '\0';
    return 0;
}

int procfile_read_fd(int fd, struct buf *text)
{
    return read_whole(fd, text, 1);
}

int procfile_read_short(int fd, struct buf *text)
{
    return read_whole(fd, text, READ_SIZE_LEAST - SHORT_LINE_MAX);
}

static int open_once(struct procfile *file)
{
    if (file->fd < 0)
        file->fd = openat(file->root, file->path, O_RDONLY | O_CLOEXEC);
    return file->fd < 0 ? error_code(errno) : 0;
}

int procfile_read(struct procfile *file, const char **text, struct error *err)
{
    int r = open_once(file);

    if (r == 0)
        r = procfile_read_short(file->fd, &file->text);
    if (r < 0) {
        procfile_close(file);
        return error_system(err, r, "cannot read /%s", file->path);
    }
    *text = (const char *)file->text.data;
    return 0;
}

static ssize_t each_line(int fd, struct buf *text, int (*take)(const char *line, void *data),
                         void *data)
{
    ssize_t total = 0;

    buf_clear(text);
    for (;;) {
        const char *line, *end;
        ssize_t size;

        if (text->size > PROCFILE_SIZE_MAX)
            return -EFBIG;
        if (!buf_reserve(text, READ_SIZE_LEAST))
            return -ENOMEM;
        size = TEMP_FAILURE_RETRY(
            pread(fd, text->data + text->size, text->capacity - text->size - 1, total));
        if (size <= 0)
            return size < 0 ? error_code(errno) : total;
        total += size;
        text->size += (size_t)size;
        text->data[text->size] = '\0';
        for (line = (const char *)text->data; (end = strchr(line, '\n')); line = end + 1) {
            int r = take(line, data);

            if (r < 0)
                return r;
        }
        buf_consume(text, (size_t)(line - (const char *)text->data));
    }
}

ssize_t procfile_each_line(struct procfile *file, int (*take)(const char *line, void *data),
                           void *data)
{
    ssize_t r = open_once(file);

    if (r == 0)
        r = each_line(file->fd, &file->text, take, data);
    if (r < 0)
        procfile_close(file);
    return r;
}

int procfile_load(int root, struct buf *text, const char *format, ...)
{
    AUTO_CLOSE int fd = -1;
    char path[PATH_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);
    fd = openat(root, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_code(errno) : procfile_read_fd(fd, text);
}

bool procfile_exists(int root, const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);
    return faccessat(root, path, F_OK, 0) == 0;
}

bool scan_keyed(const char *text, const char *key, uint64_t *number)
{
    for (const char *line = text; *line; line = scan_next_line(line)) {
        const char *value = line, *rest = key;

        for (; *rest && *rest == *value; rest++)
            value++;
        if (!*rest)
            return scan_number(&value, number);
    }
    return false;
}
