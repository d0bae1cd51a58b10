/* Makes a trace's annex, from the file that a run left beside it and from its events. */
#include "cli/import.h"

#include "analysis/waits.h"
#include "base/fs.h"
#include "cli/run-folder.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#define ANNEX_MAGIC UINT32_C(0x6e616d72) /* "rman" */
#define ANNEX_VERSION 1

int import_write_annex(const char *folder, const struct annex *annex, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" RUN_ANNEX, folder);
    AUTO(buf_free) struct buf bytes = {0};

    buf_put_u32(&bytes, ANNEX_MAGIC);
    buf_put_u32(&bytes, ANNEX_VERSION);
    if (!path || annex_encode(annex, &bytes) < 0)
        return error_memory(err);
    return fs_replace_file(path, bytes.data, bytes.size, err);
}

static int read_file(int fd, struct annex *annex)
{
    AUTO(annex_free) struct annex read = {0};
    AUTO_FREE uint8_t *bytes = NULL;
    struct stat file;
    struct reader in;
    size_t size;
    int r;

    if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
        return 0;
    size = (size_t)MIN(file.st_size, ANNEX_SIZE_MAX);
    bytes = malloc(size + 1);
    r = bytes ? timeline_read_bytes(fd, 0, bytes, size) : -ENOMEM;
    if (r < 0)
        return r;
    in = reader_of(bytes, size);
    /* Another tool's trace may lie beside any file of that name. */
    if (reader_u32(&in) != ANNEX_MAGIC)
        return 0;
    if (reader_u32(&in) > ANNEX_VERSION)
        return -EPROTONOSUPPORT;
    r = annex_decode(in.at, reader_left(&in), &read);
    if (r == 0) {
        annex->lives = read.lives;
        annex->findings = TAKE(read.findings);
        read.lives.items = NULL;
    }
    return r;
}

int import_read_annex(const struct trace *trace, struct annex *annex, struct error *err)
{
    AUTO_FREE char *copy = strdup(trace->path);
    AUTO_FREE char *path =
        copy ? text_format("%s/" RUN_ANNEX, trace->is_folder ? copy : dirname(copy)) : NULL;
    AUTO_CLOSE int fd = -1;
    int r;

    if (!path)
        return error_memory(err);
    if (!trace->is_folder &&
        !text_equal(strrchr(trace->path, '/') ? strrchr(trace->path, '/') + 1 : trace->path,
                    "traces.otf2"))
        return 0;
    fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0;
    r = fd < 0 ? error_code(errno) : read_file(fd, annex);
    if (r == -EPROTONOSUPPORT)
        return error_set(err, r, "%s has a newer format; upgrade rankmon", path);
    if (r == -EBADMSG)
        return error_set(err, r,
                         "%s is damaged; remove it to import the trace "
                         "without its ranks' endings and MPI errors",
                         path);
    return r < 0 ? error_system(err, r, "cannot read %s", path) : 0;
}

static void place(const void *match, size_t process, struct placement *placement)
{
    match_placement(match, process, placement);
}

int import_charge_waits(struct trace *trace, const struct match *match, struct annex *annex,
                        struct error *err)
{
    return waits_analyse(trace, (struct wait_clocks){place, match}, annex, err);
}
