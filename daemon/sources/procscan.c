/*
 * Scans /proc, and reads only what ran.
 *
 * If a process's CPU clock stands still, the process has not changed.
 *
 * A process's stat and io wait while it is inside exec, so the scan runs under a guard.
 */
#include "daemon/sources/procscan.h"

#include "base/fs.h"
#include "daemon/sources/guard.h"
#include "daemon/sources/procfile.h"
#include "daemon/sources/procthreads.h"

#include <fcntl.h>

/* A process that this scan reads. */
struct candidate {
    pid_t pid;
    int64_t cpu_clock;
};

/* All that a read uses while it waits. A thread that is left behind takes it along. */
struct tools {
    struct proctable *table;
    struct buf text;
    pid_t pids[PROCTABLE_FETCH_MAX];
};

struct procscan {
    struct guard *guard;
    struct tools *tools;
    DIR *folder;
    struct procthreads threads;

    struct processes *processes; /* during a scan */
    struct shift *shift;
    bool wary; /* some process hangs, so each is read on its own */
    ARRAY(struct candidate) candidates;
    size_t candidate; /* rows come in the candidates' order */
};

static void tools_free(struct tools *tools)
{
    if (!tools)
        return;
    proctable_free(tools->table);
    buf_free(&tools->text);
    free(tools);
}

static int make_tools(struct procscan *scan, struct error *err)
{
    AUTO_FREE struct tools *tools = calloc(1, sizeof(*tools));
    int r = tools ? proctable_new(&tools->table, err) : error_memory(err);

    if (r == 0)
        scan->tools = TAKE(tools);
    return r;
}

/* Ends a call that may have waited. It does not return if the scan has gone on without it. */
static void come_back(struct shift *shift, struct tools *tools)
{
    if (shift_leave(shift))
        return;
    tools_free(tools);
    shift_quit(shift);
}

static const char *thread_file(void *data, pid_t pid, pid_t tid, const char *name)
{
    const struct procscan *scan = data;
    struct tools *tools = scan->tools;
    struct shift *shift = scan->shift;
    int r;

    shift_enter(shift, pid);
    r = procfile_load(AT_FDCWD, &tools->text, "/proc/%d/task/%d/%s", pid, tid, name);
    come_back(shift, tools);
    return r < 0 ? "" : (const char *)tools->text.data;
}

int procscan_new(struct procscan **scan, struct error *err)
{
    struct procscan *made = calloc(1, sizeof(*made));
    int r;

    if (!made)
        return error_memory(err);
    made->guard = guard_new();
    made->folder = opendir("/proc");
    if (!made->folder)
        r = error_system(err, errno, "cannot read /proc");
    else
        r = made->guard ? make_tools(made, err) : error_memory(err);
    if (r < 0) {
        procscan_free(made);
        return r;
    }
    procthreads_init(&made->threads, thread_file, made);
    *scan = made;
    return 0;
}

void procscan_free(struct procscan *scan)
{
    if (!scan)
        return;
    guard_free(scan->guard);
    tools_free(scan->tools);
    free(scan->candidates.items);
    procthreads_free(&scan->threads);
    if (scan->folder)
        closedir(scan->folder);
    free(scan);
}

static bool hangs(const struct procscan *scan, pid_t pid)
{
    return scan->wary && guard_is_stuck(scan->guard, pid);
}

static int list_candidates(struct procscan *scan)
{
    const struct dirent *entry;

    scan->candidates.count = scan->candidate = 0;
    rewinddir(scan->folder);
    for (errno = 0; (entry = readdir(scan->folder)); errno = 0) {
        const char *name = entry->d_name;
        struct candidate candidate;
        struct process *known;
        uint64_t pid;

        if (!scan_number(&name, &pid) || hangs(scan, (pid_t)pid))
            continue;
        candidate = (struct candidate){(pid_t)pid, process_cpu_clock((pid_t)pid)};
        known = processes_find(scan->processes, candidate.pid);
        if (known && !processes_is_due(scan->processes, known, candidate.cpu_clock))
            continue;
        if (array_reserve(&scan->candidates, scan->candidates.count + 1) < 0)
            return -ENOMEM;
        scan->candidates.items[scan->candidates.count++] = candidate;
    }
    return -errno;
}

static int take_process(const struct proctable_row *row, void *data)
{
    struct procscan *scan = data;
    struct process *process = processes_meet(scan->processes, row->pid, row->start);

    if (!process)
        return -ENOMEM;
    while (scan->candidate + 1 < scan->candidates.count &&
           scan->candidates.items[scan->candidate].pid != row->pid)
        scan->candidate++;
    processes_put(scan->processes, process, row, scan->candidates.items[scan->candidate].cpu_clock);
    return 0;
}

static int read_processes(struct procscan *scan)
{
    struct tools *tools = scan->tools;
    struct shift *shift = scan->shift;
    size_t most = scan->wary ? 1 : COUNT_OF(tools->pids);
    int r = 0;

    for (size_t done = 0; r == 0 && done < scan->candidates.count; done += most) {
        size_t count = MIN(scan->candidates.count - done, most);

        for (size_t i = 0; i < count; i++)
            tools->pids[i] = scan->candidates.items[done + i].pid;
        shift_enter(shift, count == 1 ? tools->pids[0] : 0);
        r = proctable_fetch(tools->table, tools->pids, count);
        come_back(shift, tools);
        if (r == 0)
            r = proctable_visit_rows(tools->table, take_process, scan);
    }
    return r;
}

static int scan_all(struct shift *shift, void *data)
{
    struct procscan *scan = data;
    struct processes *processes = scan->processes;
    int r;

    scan->shift = shift;
    scan->wary = guard_is_stuck(scan->guard, -1);
    r = list_candidates(scan);
    if (r == 0)
        r = read_processes(scan);
    for (size_t i = 0; r == 0 && i < processes->list.count; i++) {
        struct process *process = processes->list.items[i];

        if (process->read != processes->tick || process->listed != processes->tick)
            continue;
        if (!hangs(scan, process->pid))
            r = procthreads_read(&scan->threads, processes, process);
        processes_withdraw_if_unread(processes, process);
    }
    return r;
}

int procscan_run(struct procscan *scan, struct processes *processes, struct error *err)
{
    int r = -ETIMEDOUT;

    scan->processes = processes;
    /* Each attempt passes over what held up the ones before. */
    for (int attempt = 0; r == -ETIMEDOUT && attempt < TASK_SCAN_TRIES; attempt++) {
        r = scan->tools ? 0 : make_tools(scan, err);
        if (r < 0)
            return r;
        r = guard_run(scan->guard, scan_all, scan);
        if (r == -ETIMEDOUT)
            scan->tools = NULL;
    }
    if (r == -ETIMEDOUT || r == -EBUSY)
        return error_set(err, r, "many processes hang inside exec; look for a dead file system");
    return r < 0 ? error_system(err, r, "cannot read the processes in /proc") : 0;
}
