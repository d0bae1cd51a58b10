/* Finds a trace's files and format, opens it, and says what was wrong with it. */
#include "base/fs.h"
#include "base/text.h"
#include "trace/reader.h"
#include "trace/selection.h"
#include "trace/spool.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <zlib.h>

static const struct trace_format *const formats[] = {
#define FORMAT(name) &name##_format,
#include "trace/format-list.h"
#undef FORMAT
};
#define NO_FORMAT ((int)COUNT_OF(formats))

struct candidate {
    char *path;
    int format;
    int64_t size;
    bool empty;
};

typedef ARRAY(struct candidate) candidates;

static void candidates_free(candidates *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
}

static int format_by_name(const char *path)
{
    int format = 0;

    while (format < NO_FORMAT && fnmatch(formats[format]->pattern, basename(path), FNM_EXTMATCH))
        format++;
    return format;
}

static int identify(struct candidate *file)
{
    gzFile stream = gzopen(file->path, "rbe");
    char head[TRACE_HEAD_SIZE + 1];
    int size;

    if (!stream)
        return error_code(errno);
    size = gzread(stream, head, TRACE_HEAD_SIZE);
    gzclose(stream);
    file->empty = size == 0;
    size = MAX(size, 0);
    head[size] = '\0';
    for (file->format = 0; file->format < NO_FORMAT; file->format++) {
        if (formats[file->format]->detect(head, size))
            return 0;
    }
    file->format = format_by_name(file->path);
    return 0;
}

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(((const struct candidate *)left)->path,
                      ((const struct candidate *)right)->path);
}

static int list_folder(const char *folder, candidates *list, struct error *err)
{
    AUTO(closedir_p) DIR *entries = opendir(folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";

    if (!entries)
        return error_system(err, errno, "cannot read %s", folder);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct candidate *file;
        struct stat status;
        int r;

        if (entry->d_name[0] == '.' || fstatat(dirfd(entries), entry->d_name, &status, 0) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        file = array_add(list);
        if (!file || !(file->path = text_format("%s%s%s", folder, slash, entry->d_name)))
            return error_memory(err);
        file->size = status.st_size;
        file->format = format_by_name(file->path);
        r = identify(file);
        if (r < 0 && file->format != NO_FORMAT)
            return error_system(err, r, "cannot read %s", file->path);
    }
    array_sort(list, compare_paths);
    return 0;
}

static int list_files(struct trace *trace, const char *path, candidates *list, struct error *err)
{
    struct candidate *file;
    struct stat status;
    int r;

    if (stat(path, &status) < 0)
        return error_system(err, errno, "cannot read the trace %s", path);
    trace->is_folder = S_ISDIR(status.st_mode);
    if (trace->is_folder)
        return list_folder(path, list, err);
    if (!S_ISREG(status.st_mode))
        return error_set(err, EINVAL, "%s is not a file or a folder; save the trace first", path);
    file = array_add(list);
    if (!file || !(file->path = strdup(path)))
        return error_memory(err);
    file->size = status.st_size;
    r = identify(file);
    if (r < 0)
        return error_system(err, r, "cannot read the trace %s", path);
    if (file->empty)
        return error_set(err, EBADMSG, "%s is empty; copy or record the trace again", path);
    return 0;
}

/* `gunzip -k` leaves both files, and reading both would count each event twice. */
static bool is_packed_twin(const char *path)
{
    AUTO_FREE char *plain = fnmatch("*.gz", path, 0) == 0 ? strndup(path, strlen(path) - 3) : NULL;
    struct stat status;

    return plain && stat(plain, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

static int refuse_unknown(const struct trace *trace, const char *path, struct error *err)
{
    AUTO(buf_free) struct buf titles = {0};

    buf_printf(&titles, "%s", formats[0]->title);
    for (int i = 1; i < NO_FORMAT; i++)
        buf_printf(&titles, "%s%s", i + 1 < NO_FORMAT ? ", " : " and ", formats[i]->title);
    if (titles.failed)
        return error_memory(err);
    return error_set(err, EBADMSG, "%s %s; rankmon reads %s", path,
                     trace->is_folder ? "holds no trace" : "is not a trace",
                     (const char *)titles.data);
}

static int find_files(struct trace *trace, const char *path, struct error *err)
{
    AUTO(candidates_free) candidates list = {0};
    int format = NO_FORMAT;
    int r = list_files(trace, path, &list, err);

    if (r < 0)
        return r;
    for (size_t i = 0; i < list.count; i++) {
        if (!list.items[i].empty)
            format = MIN(format, list.items[i].format);
    }
    if (format == NO_FORMAT)
        return refuse_unknown(trace, path, err);
    for (size_t i = 0; i < list.count; i++) {
        struct candidate *found = &list.items[i];
        struct trace_file *file;

        if (found->format != format)
            continue;
        if (found->empty) {
            trace_warn(trace, "%s is empty, and is left out", found->path);
            continue;
        }
        if (trace->files.count > 0 && is_packed_twin(found->path)) {
            trace_warn(trace, "%s is left out, since it is also there unpacked", found->path);
            continue;
        }
        /* Not through trace_text(), since a path need not be UTF-8. */
        if (array_reserve(&trace->inner->owned, trace->inner->owned.count + 1) < 0 ||
            !(file = array_add(&trace->files)))
            return error_memory(err);
        *file = (struct trace_file){found->path, found->size};
        trace->inner->owned.items[trace->inner->owned.count++] = TAKE(found->path);
    }
    trace->inner->format = formats[format];
    trace->format = formats[format]->name;
    trace->own_clocks = formats[format]->own_clocks;
    return 0;
}

int trace_open(const char *path, const struct trace_options *options, struct trace **trace,
               struct error *err)
{
    AUTO(trace_close_p) struct trace *opened = calloc(1, sizeof(*opened));
    int r;

    if (!opened || !(opened->inner = calloc(1, sizeof(*opened->inner))))
        return error_memory(err);
    opened->path = trace_text(opened, path);
    if (options)
        opened->options = *options;
    r = find_files(opened, path, err);
    if (r == 0)
        r = opened->inner->format->open(opened, err);
    if (r < 0)
        return r;
    if (opened->inner->out_of_memory || trace_settle(opened) < 0)
        return error_memory(err);
    if (opened->threads.count == 0)
        return error_set(err, EBADMSG, "%s holds no events; name a trace that has some", path);
    *trace = TAKE(opened);
    return 0;
}

static void inner_free(struct trace_inner *inner)
{
    size_t position = 0;

    if (inner->state)
        inner->format->close(inner->state);
    spool_close(inner->spool);
    cut_close(inner->cut);
    for (void *text; (text = map_next(&inner->texts, &position));)
        free(text);
    for (size_t i = 0; i < inner->owned.count; i++)
        free(inner->owned.items[i]);
    map_free(&inner->texts);
    map_free(&inner->known);
    map_free(&inner->peers);
    free(inner->owned.items);
    free(inner->markers.items);
    free(inner->warnings.items);
    free(inner);
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    if (trace->inner)
        inner_free(trace->inner);
    free(trace->outline.hosts.items);
    free(trace->outline.processes.items);
    free(trace->files.items);
    free(trace->processes.items);
    free(trace->threads.items);
    free(trace->regions.items);
    free(trace->frames.items);
    free(trace->comms.items);
    free(trace->metrics.items);
    free(trace->absent_ranks.items);
    free(trace);
}

void trace_warn(struct trace *trace, const char *format, ...)
{
    struct trace_inner *inner = trace->inner;
    char text[ERROR_TEXT_SIZE];
    const char **warning;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    warning = inner->warnings.count < TRACE_WARNINGS_MAX ? array_add(&inner->warnings) : NULL;
    if (warning)
        *warning = trace_text(trace, text);
    else
        inner->more_warnings++;
}

int trace_ambiguous(const struct trace *trace, struct error *err)
{
    return error_set(err, EINVAL, "%s holds more than one trace; name one: %s or %s", trace->path,
                     trace->files.items[0].path, trace->files.items[1].path);
}

void trace_file_progress(const struct trace *trace, uint32_t file, int64_t offset)
{
    double within = (double)offset / (double)MAX(trace->files.items[file].size, 1);

    progress_show(trace->options.progress, (file + within) / (double)trace->files.count);
}

static void list_range(struct buf *list, int64_t first, int64_t last)
{
    if (first <= last)
        buf_printf(list, "%s%" PRId64, list->size ? "," : "", first);
    if (first < last)
        buf_printf(list, "-%" PRId64, last);
}

void trace_warn_of_missing_ranks(struct trace *trace, int64_t size)
{
    AUTO(buf_free) struct buf list = {0};
    int64_t next = 0;

    trace->inner->out_of_memory |= trace_settle(trace) < 0;
    for (size_t i = 0; i < trace->processes.count && trace->processes.items[i].rank >= 0; i++) {
        list_range(&list, next, trace->processes.items[i].rank - 1);
        next = trace->processes.items[i].rank + INT64_C(1);
    }
    for (size_t i = 0; i < trace->absent_ranks.count; i++)
        size = MAX(size, trace->absent_ranks.items[i] + INT64_C(1));
    list_range(&list, next, size - 1);
    if (list.size > 0 && !list.failed)
        trace_warn(trace, "%s lacks the file of rank %s", trace->path, (const char *)list.data);
}

void trace_warnings(const struct trace *trace, void (*say)(const char *text))
{
    const struct {
        uint64_t count;
        const char *what;
    } counts[] = {
        {trace->inner->more_warnings, "more warnings about its files"},
        {trace->repairs.unfinished, "calls that never return, closed at their thread's last event"},
        {trace->repairs.overlapping, "calls that overlap another, shortened so that they nest"},
        {trace->repairs.backward, "records whose time falls, moved to the time before them"},
        {trace->repairs.undefined, "records left out, since they name something that is not "
                                   "defined or leave a call that was not entered"},
    };
    char text[ERROR_TEXT_SIZE];

    for (size_t i = 0; i < trace->inner->warnings.count; i++)
        say(trace->inner->warnings.items[i]);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        snprintf(text, sizeof(text), "%s: %s: %" PRIu64, trace->path, counts[i].what,
                 counts[i].count);
        if (counts[i].count > 0)
            say(text);
    }
}
