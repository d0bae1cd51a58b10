/* Reads /proc/PID/stat and statm through libproc2. It asks for no item that needs a name service.
 */
#include "daemon/sources/proctable.h"

#include "daemon/sources/procfile.h"

#include <fcntl.h>
#include <libproc2/pids.h>

enum item {
    PID,
    PARENT,
    UID,
    START,
    NAME,
    STATE,
    FLAGS,
    THREADS,
    PAGES,
    USR,
    SYS,
    USR_WITH_REAPED,
    SYS_WITH_REAPED,
    ITEMS
};

struct proctable {
    struct pids_info *info;
    struct pids_fetch *fetch;
    struct buf name;
    int64_t page_size;
    int64_t usec_per_tick;
};

int proctable_new(struct proctable **table, struct error *err)
{
    enum pids_item items[ITEMS] = {
        [PID] = PIDS_ID_PID,
        [PARENT] = PIDS_ID_PPID,
        [UID] = PIDS_ID_EUID,
        [START] = PIDS_TICS_BEGAN,
        [NAME] = PIDS_CMD,
        [STATE] = PIDS_STATE,
        [FLAGS] = PIDS_FLAGS,
        [THREADS] = PIDS_NLWP,
        [PAGES] = PIDS_MEM_RES_PGS, /* from statm; that of stat lacks a batch for each CPU */
        [USR] = PIDS_TICS_USER,
        [SYS] = PIDS_TICS_SYSTEM,
        [USR_WITH_REAPED] = PIDS_TICS_USER_C,
        [SYS_WITH_REAPED] = PIDS_TICS_SYSTEM_C,
    };
    AUTO_FREE struct proctable *made = calloc(1, sizeof(*made));
    int r = made ? procps_pids_new(&made->info, items, ITEMS) : -ENOMEM;

    if (r < 0)
        return error_system(err, r, "cannot open the process table");
    made->page_size = sysconf(_SC_PAGESIZE);
    made->usec_per_tick = SEC / USEC / sysconf(_SC_CLK_TCK);
    *table = TAKE(made);
    return 0;
}

void proctable_free(struct proctable *table)
{
    if (!table)
        return;
    procps_pids_unref(&table->info);
    buf_free(&table->name);
    free(table);
}

/* The results are read directly, since PIDS_VAL() has other arguments from procps 4.0.5 on. */
static struct proctable_row row_of(const struct proctable *table, const struct pids_result *item)
{
    int64_t usr = (int64_t)item[USR].result.ull_int * table->usec_per_tick;
    int64_t sys = (int64_t)item[SYS].result.ull_int * table->usec_per_tick;

    return (struct proctable_row){
        .pid = item[PID].result.s_int,
        .parent = item[PARENT].result.s_int,
        .uid = item[UID].result.u_int,
        .start = item[START].result.ull_int,
        .name = item[NAME].result.str ? item[NAME].result.str : "",
        .state = item[STATE].result.s_ch,
        .kernel = item[FLAGS].result.ul_int & PF_KTHREAD,
        .forked = item[FLAGS].result.ul_int & PF_FORKNOEXEC,
        .threads = item[THREADS].result.s_int,
        .resident = (int64_t)item[PAGES].result.ul_int * table->page_size,
        .usr = usr,
        .sys = sys,
        .reaped_usr = (int64_t)item[USR_WITH_REAPED].result.ull_int * table->usec_per_tick - usr,
        .reaped_sys = (int64_t)item[SYS_WITH_REAPED].result.ull_int * table->usec_per_tick - sys,
    };
}

/* procps gives '?' for each byte of a name that is not ASCII. */
static void restore_name(struct proctable *table, struct proctable_row *row)
{
    if (!strchr(row->name, '?') ||
        procfile_load(AT_FDCWD, &table->name, "/proc/%d/comm", row->pid) < 0 ||
        table->name.size == 0)
        return;
    table->name.data[table->name.size - 1] = '\0';
    row->name = (const char *)table->name.data;
}

int proctable_fetch(struct proctable *table, pid_t *pids, size_t count)
{
    table->fetch = procps_pids_select(table->info, (unsigned *)pids, (int)count, PIDS_SELECT_PID);
    return table->fetch ? 0 : error_code(errno);
}

int proctable_visit_rows(struct proctable *table, proctable_visit *visit, void *data)
{
    int r = 0;

    for (int i = 0; r == 0 && i < table->fetch->counts->total; i++) {
        struct proctable_row row = row_of(table, table->fetch->stacks[i]->head);

        restore_name(table, &row);
        /* The kernel gives zeros for a task that is being reaped just now. */
        if (row.threads > 0)
            r = visit(&row, data);
    }
    return r;
}
