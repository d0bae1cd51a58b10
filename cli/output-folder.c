/* Stages what -o names, and puts it in place in one step. */
#include "cli/output-folder.h"

#include "base/fs.h"
#include "base/shortage.h"
#include "base/text.h"
#include "cli/janitor.h"
#include "cli/output-guard.h"

#include <fcntl.h>
#include <libgen.h>

struct output_folder {
    char *name;    /* as the user gave it */
    char *path;    /* resolved */
    char *work;    /* beside the path, or above it; holds the next two */
    char *staging; /* becomes the path */
    char *former;  /* what was at the path, after the commit */
    bool force;
    bool is_file;
    struct janitor janitor;
};

/* As realpath(), but the last parts need not exist. */
static char *resolve(const char *path)
{
    AUTO_FREE char *for_parent = NULL;
    AUTO_FREE char *for_name = NULL;
    AUTO_FREE char *parent = NULL;
    char *resolved = realpath(path, NULL);
    const char *name;

    if (resolved || errno != ENOENT)
        return resolved;
    for_parent = strdup(path);
    for_name = strdup(path);
    if (!for_parent || !for_name)
        return NULL;
    name = basename(for_name);
    if (text_equal(name, ".") || text_equal(name, ".."))
        return NULL;
    parent = resolve(dirname(for_parent));
    return parent ? text_format("%s/%s", text_equal(parent, "/") ? "" : parent, name) : NULL;
}

static bool is_or_holds(const char *folder, const char *path)
{
    const char *rest = text_after(path, folder);

    return rest && (*rest == '\0' || *rest == '/' || text_equal(folder, "/"));
}

int output_check_apart(const struct output_folder *output, const char *input, struct error *err)
{
    AUTO_FREE char *resolved = realpath(input, NULL);

    if (resolved && (is_or_holds(resolved, output->path) || is_or_holds(output->path, resolved)))
        return error_set(err, EINVAL,
                         "the output %s overlaps the input %s, which is never changed; "
                         "give -o a %s elsewhere",
                         output->name, input, output->is_file ? "file" : "folder");
    return 0;
}

/* The nearest folder above a resolved path that exists, so that a failure leaves no new ones. */
static char *existing_parent(const char *path)
{
    char *parent = strdup(path);

    if (!parent)
        return NULL;
    do
        *strrchr(parent, '/') = '\0';
    while (*parent && access(parent, F_OK) < 0);
    return parent;
}

static int make_work_folder(struct output_folder *output, struct error *err)
{
    AUTO(janitor_release_signals) sigset_t held UNUSED = janitor_hold_signals();
    AUTO_FREE char *parent = existing_parent(output->path);
    int r;

    output->work = parent ? text_format("%s/.rankmon-XXXXXX", parent) : NULL;
    if (!output->work)
        return error_memory(err);
    if (!mkdtemp(output->work))
        return error_set(err, errno, "cannot write %s: %s; give -o a place that you can write to",
                         output->name, strerror(errno));
    r = janitor_start(&output->janitor, output->work);
    if (r < 0) {
        rmdir(output->work);
        return error_system(err, r, "cannot start a process");
    }
    output->staging = text_format("%s/new", output->work);
    output->former = text_format("%s/old", output->work);
    if (!output->staging || !output->former)
        return error_memory(err);
    return output->is_file ? 0 : output_guard_mark(output->staging, err);
}

static int stage(const char *path, const char *const *inputs, bool force, bool is_file,
                 struct output_folder **output, struct error *err)
{
    AUTO(output_folder_close_p) struct output_folder *made = calloc(1, sizeof(*made));
    int r;

    if (!made)
        return error_memory(err);
    made->force = force;
    made->is_file = is_file;
    made->name = strdup(path);
    if (!made->name)
        return error_memory(err);
    made->path = resolve(path);
    if (!made->path)
        return error_system(err, errno, "cannot use %s as the output", path);
    for (r = 0; r == 0 && *inputs; inputs++)
        r = output_check_apart(made, *inputs, err);
    if (r >= 0)
        r = is_file ? output_guard_file(path, force, err)
                    : output_guard_folder(path, force, true, err);
    if (r >= 0)
        r = make_work_folder(made, err);
    if (r < 0)
        return r;
    *output = TAKE(made);
    return 0;
}

int output_folder_stage(const char *path, const char *const *inputs, bool force,
                        struct output_folder **output, struct error *err)
{
    return stage(path, inputs, force, false, output, err);
}

int output_file_stage(const char *path, const char *const *inputs, bool force,
                      struct output_folder **output, struct error *err)
{
    return stage(path, inputs, force, true, output, err);
}

const char *output_folder_staging(const struct output_folder *output)
{
    return output->staging;
}

/* The former one goes with the work folder. Where they cannot be exchanged, it takes two steps. */
static int replace(const struct output_folder *output)
{
    int r;

    if (renameat2(AT_FDCWD, output->staging, AT_FDCWD, output->path, RENAME_EXCHANGE) == 0)
        return 0;
    if ((errno != EINVAL && errno != ENOSYS) || rename(output->path, output->former) < 0)
        return -errno;
    if (rename(output->staging, output->path) == 0)
        return 0;
    r = -errno;
    rename(output->former, output->path);
    return r;
}

int output_folder_commit(struct output_folder *output, struct error *err)
{
    AUTO(janitor_release_signals) sigset_t held UNUSED = janitor_hold_signals();
    /* Asked again, because the work may have taken long. */
    int replacing = output->is_file ? output_guard_file(output->path, output->force, err)
                                    : output_guard_folder(output->path, output->force, true, err);
    AUTO_FREE char *copy = strdup(output->path);
    int r;

    if (replacing < 0)
        return replacing;
    if (!copy || shortage_take())
        return error_memory(err);
    r = fs_make_folder(dirname(copy), 0777, err);
    if (r < 0)
        return r;
    if (replacing)
        r = replace(output);
    else if (rename(output->staging, output->path) < 0)
        r = -errno;
    return r < 0 ? error_system(err, r, "cannot write %s", output->name) : 0;
}

void output_folder_close(struct output_folder *output)
{
    if (!output)
        return;
    janitor_finish(&output->janitor);
    free(output->name);
    free(output->path);
    free(output->work);
    free(output->staging);
    free(output->former);
    free(output);
}
