/* Reads /proc/PID/stat and statm through the libprocps of procps 3.3. */
#include "daemon/sources/proctable.h"

#include "base/text.h"
#include "base/waiting.h"
#include "daemon/sources/procfile.h"

#include <fcntl.h>
#include <proc/readproc.h>

struct proctable {
    struct {
        struct proctable_row row;
        char name[sizeof((proc_t){0}.cmd)];
    } found[PROCTABLE_FETCH_MAX];
    size_t count;
    struct buf stat;
};

/* The library's buffers are static, and a thread that was left behind may still call it. */
static pthread_mutex_t library = PTHREAD_MUTEX_INITIALIZER;

int proctable_new(struct proctable **table, struct error *err)
{
    *table = calloc(1, sizeof(**table));
    return *table ? 0 : error_memory(err);
}

void proctable_free(struct proctable *table)
{
    if (!table)
        return;
    buf_free(&table->stat);
    free(table);
}

static struct proctable_row row_of(const proc_t *process, const char *name)
{
    int64_t usec_per_tick = SEC / USEC / sysconf(_SC_CLK_TCK);

    return (struct proctable_row){
        .pid = process->tgid,
        .parent = process->ppid,
        .uid = (uid_t)process->euid,
        .start = process->start_time,
        .name = name,
        .state = process->state,
        .kernel = process->flags & PF_KTHREAD,
        .forked = process->flags & PF_FORKNOEXEC,
        .threads = process->nlwp,
        .resident = (int64_t)process->resident * sysconf(_SC_PAGESIZE),
        .usr = (int64_t)process->utime * usec_per_tick,
        .sys = (int64_t)process->stime * usec_per_tick,
        .reaped_usr = (int64_t)process->cutime * usec_per_tick,
        .reaped_sys = (int64_t)process->cstime * usec_per_tick,
    };
}

static int read_process(struct proctable *table, pid_t pid)
{
    HOLD(&library);
    pid_t list[] = {pid, 0};
    PROCTAB *reader = openproc(PROC_PID | PROC_FILLSTAT | PROC_FILLMEM, list);
    proc_t process = {0};

    if (!reader)
        return -ENOMEM;
    /* A task that is being reaped just now has no session, and zeros for the rest. */
    if (readproc(reader, &process) && process.session >= 0) {
        char *name = table->found[table->count].name;

        text_copy(name, sizeof(process.cmd), process.cmd);
        table->found[table->count++].row = row_of(&process, name);
    }
    closeproc(reader);
    return 0;
}

int proctable_fetch(struct proctable *table, pid_t *pids, size_t count)
{
    int r = count <= PROCTABLE_FETCH_MAX ? 0 : -EINVAL;

    table->count = 0;
    for (size_t i = 0; r == 0 && i < count; i++) {
        /* If the process is inside exec, wait for it here, and not while holding the library. */
        procfile_load(AT_FDCWD, &table->stat, "/proc/%d/stat", pids[i]);
        r = read_process(table, pids[i]);
    }
    return r;
}

int proctable_visit_rows(struct proctable *table, proctable_visit *visit, void *data)
{
    int r = 0;

    for (size_t i = 0; r == 0 && i < table->count; i++)
        r = visit(&table->found[i].row, data);
    return r;
}
