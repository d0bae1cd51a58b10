/* Guards the folder that -o names, and replaces it in one step. */
#include "cli/output-folder.h"

#include "base/fs.h"
#include "base/text.h"
#include "cli/run-folder.h"
#include "trace/otf2-files.h"
#include "trace/writer.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <zlib.h>

#define MARKER_NAME ".rankmon-output"
#define MARKER_TEXT "rankmon output 1\n"

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

/*
 * A signal handler cannot walk a tree, so a child process, the janitor, removes the work folder
 * when a pipe from this process closes. That also covers SIGKILL and crashes.
 */
struct output_folder {
    char *name;    /* as the user gave it */
    char *path;    /* resolved */
    char *work;    /* beside the path, or above it; holds the next two */
    char *staging; /* becomes the path */
    char *former;  /* what was at the path, after the commit */
    bool force;
    bool is_file;
    pid_t janitor;
    int janitor_pipe;
    struct sigaction former_actions[COUNT_OF(ending_signals)];
};

/* For the signal handler. */
static struct output_folder *volatile staged;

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

/*
 * Gives 1 if there is something at `path` that may be replaced, and 0 if it is missing or empty.
 * If the `whole` folder is to go, it must hold nothing of the user's.
 */
static int check_replaceable(const char *path, bool force, bool whole, struct error *err)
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

/* Gives 0 if nothing is at `path`, or a JSON trace of rankmon's that may be replaced. */
static int check_file_replaceable(const char *path, bool force, struct error *err)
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

static int make_marked(const char *path, struct error *err)
{
    AUTO_FREE char *marker = text_format("%s/" MARKER_NAME, path);
    int r = marker ? fs_make_folder(path, 0777, err) : error_memory(err);

    if (r == 0)
        r = fs_replace_file(marker, MARKER_TEXT, strlen(MARKER_TEXT), NULL);
    return r < 0 ? error_set(err, r, "cannot write %s: %s; give -o a place that you can write to",
                             path, strerror(-r))
                 : 0;
}

static void await_janitor(struct output_folder *output)
{
    close(output->janitor_pipe);
    TEMP_FAILURE_RETRY(waitpid(output->janitor, NULL, 0));
}

static void end_by_signal(int number)
{
    await_janitor(staged);
    signal(number, SIG_DFL);
    raise(number);
}

static sigset_t ending_set(void)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaddset(&set, ending_signals[i]);
    return set;
}

static sigset_t hold_signals(void)
{
    sigset_t ending = ending_set();
    sigset_t former;

    sigprocmask(SIG_BLOCK, &ending, &former);
    return former;
}

static void release_signals(const sigset_t *former)
{
    sigprocmask(SIG_SETMASK, former, NULL);
}

/* The signals are held, and stay so in the janitor. */
static int start_janitor(struct output_folder *output)
{
    struct sigaction action = {.sa_handler = end_by_signal, .sa_mask = ending_set()};
    int ends[2];
    char byte;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    output->janitor = fork();
    if (output->janitor < 0)
        return -errno;
    if (output->janitor == 0) {
        close(writing);
        TEMP_FAILURE_RETRY(read(reading, &byte, 1));
        _exit(fs_remove_tree(output->work) < 0);
    }
    output->janitor_pipe = TAKE_FD(writing);
    staged = output;
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        sigaction(ending_signals[i], NULL, &output->former_actions[i]);
        if (output->former_actions[i].sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
    }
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
    AUTO(release_signals) sigset_t held UNUSED = hold_signals();
    AUTO_FREE char *parent = existing_parent(output->path);
    int r;

    output->work = parent ? text_format("%s/.rankmon-XXXXXX", parent) : NULL;
    if (!output->work)
        return error_memory(err);
    if (!mkdtemp(output->work))
        return error_set(err, errno, "cannot write %s: %s; give -o a place that you can write to",
                         output->name, strerror(errno));
    r = start_janitor(output);
    if (r < 0) {
        rmdir(output->work);
        return error_system(err, r, "cannot start a process");
    }
    output->staging = text_format("%s/new", output->work);
    output->former = text_format("%s/old", output->work);
    if (!output->staging || !output->former)
        return error_memory(err);
    return output->is_file ? 0 : make_marked(output->staging, err);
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
        r = is_file ? check_file_replaceable(path, force, err)
                    : check_replaceable(path, force, true, err);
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

int output_folder_commit(struct output_folder *output, struct error *err)
{
    AUTO(release_signals) sigset_t held UNUSED = hold_signals();
    /* Asked again, because the work may have taken long. */
    int replacing = output->is_file ? check_file_replaceable(output->path, output->force, err)
                                    : check_replaceable(output->path, output->force, true, err);
    AUTO_FREE char *copy = strdup(output->path);
    int r;

    if (replacing < 0)
        return replacing;
    r = copy ? fs_make_folder(output->is_file ? dirname(copy) : copy, 0777, err)
             : error_memory(err);
    if (r < 0)
        return r;
    if (replacing && rename(output->path, output->former) < 0)
        return error_system(err, errno, "cannot replace %s", output->name);
    if (rename(output->staging, output->path) == 0)
        return 0;
    r = error_system(err, errno, "cannot write %s", output->name);
    if (replacing)
        rename(output->former, output->path);
    return r;
}

void output_folder_close(struct output_folder *output)
{
    if (!output)
        return;
    if (output->janitor > 0) {
        AUTO(release_signals) sigset_t held UNUSED = hold_signals();

        await_janitor(output);
        for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
            sigaction(ending_signals[i], &output->former_actions[i], NULL);
        staged = NULL;
    }
    free(output->name);
    free(output->path);
    free(output->work);
    free(output->staging);
    free(output->former);
    free(output);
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
    int r = check_replaceable(path, force, false, err);

    if (r == 0)
        r = make_marked(path, err);
    if (r < 0)
        return r;
    lock = output_folder_lock(path, err);
    r = lock < 0 ? lock : output_folder_clear(path, NULL, err);
    return r < 0 ? r : TAKE_FD(lock);
}
