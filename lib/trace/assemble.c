/* Writes an archive, with as many ranks at a time as there are CPUs. */
#include "trace/assemble.h"

#include "trace/assemble-events.h"
#include "trace/assemble-samples.h"

#include <sched.h>

/* The archive's lock guards `taken` and `next`. */
struct assembly {
    const struct log_launch *launch;
    struct archive archive;
    struct symbols symbols;
    size_t taken; /* of the launch's ranks */
    int next;     /* the number of the next rank to be defined */
};

struct assemble_ending assemble_ending(enum log_ending_kind kind, int code, bool unfinalized)
{
    struct assemble_ending ending = {
        .kind = kind, .code = code, .has_status = true, .status = code};
    size_t size = sizeof(ending.text);

    if (kind == LOG_ENDING_EXIT) {
        snprintf(ending.text, size, "exited with status %d%s", code,
                 unfinalized ? " without MPI_Finalize" : "");
        ending.orderly = code == 0 && !unfinalized;
    } else if (kind == LOG_ENDING_ABORT) {
        snprintf(ending.text, size, "called MPI_Abort with code %d", code);
    } else if (kind == LOG_ENDING_SIGNAL && code > 0 && code < NSIG) {
        snprintf(ending.text, size, "died of signal %d (%s)", code, strsignal(code));
        ending.status = 128 + code;
    } else {
        snprintf(ending.text, size, "%s",
                 kind == LOG_ENDING_EXEC ? "called exec" : "vanished, as after SIGKILL");
        ending.has_status = false;
        ending.orderly = kind == LOG_ENDING_EXEC && !unfinalized;
    }
    return ending;
}

static void cover(struct assemble_job *span, const struct assemble_process *process)
{
    span->start = MIN(span->start, process->start);
    span->end = MAX(span->end, MAX(process->start, process->end));
}

static void write_without_events(struct archive *archive, const struct assemble_process *process)
{
    struct location location = {.process = process};

    archive_process(archive, process);
    if (archive_open_location(archive, &location))
        archive_close_location(archive, &location);
}

/* Ranks that left nothing still have their place, or the others' would shift. */
static void write_missing(struct archive *archive, int from, int to)
{
    for (int rank = from; rank < to && !archive_failed(archive); rank++)
        write_without_events(archive, &(struct assemble_process){.rank = rank});
}

/* Defines the next rank, and reads its definitions. NULL after the last, or after a failure. */
static struct rank_symbols *take_rank(struct assembly *assembly)
{
    struct archive *archive = &assembly->archive;
    struct rank_symbols *own = NULL;

    archive_lock(archive);
    if (assembly->taken < assembly->launch->ranks.count && !archive_failed(archive)) {
        const struct log_rank *rank = &assembly->launch->ranks.items[assembly->taken++];

        write_missing(archive, assembly->next, rank->process.rank);
        assembly->next = rank->process.rank + 1;
        archive_process(archive, &rank->process);
        own = rank_symbols_read(&assembly->symbols, rank);
    }
    archive_unlock(archive);
    return own;
}

static void write_ranks(struct assembly *assembly)
{
    for (struct rank_symbols *own; (own = take_rank(assembly)); rank_symbols_free(own))
        assemble_rank(own);
}

static void *help(void *data)
{
    struct assembly *assembly = data;

    write_ranks(assembly);
    archive_leave(&assembly->archive);
    return NULL;
}

static void write_side_by_side(struct assembly *assembly)
{
    pthread_t helpers[ASSEMBLE_THREADS_MAX - 1];
    size_t wanted = MIN(assembly->launch->ranks.count, ASSEMBLE_THREADS_MAX), count = 0;
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
        wanted = MIN(wanted, (size_t)CPU_COUNT(&allowed));
    while (count + 1 < wanted && pthread_create(&helpers[count], NULL, help, assembly) == 0)
        count++;
    write_ranks(assembly);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
}

int assemble_launch(const struct log_launch *launch, const struct assemble_job *job,
                    const char *out, struct error *err)
{
    struct assembly assembly = {.launch = launch};
    struct assemble_job span = *job;
    int r;

    for (size_t i = 0; i < launch->ranks.count; i++)
        cover(&span, &launch->ranks.items[i].process);
    r = archive_start(&assembly.archive, out, &span, launch->size, err);
    if (r < 0)
        return r;
    symbols_start(&assembly.symbols, &assembly.archive);
    write_side_by_side(&assembly);
    write_missing(&assembly.archive, assembly.next, launch->size);
    samples_write_nodes(&assembly.symbols, launch);
    archive_define_locations(&assembly.archive);
    symbols_finish(&assembly.symbols);
    return archive_finish(&assembly.archive, err);
}

int assemble_processes(const struct assemble_process *processes, size_t count,
                       const struct assemble_job *job, const char *out, struct error *err)
{
    struct assemble_job span = *job;
    struct archive archive;
    struct symbols symbols;
    int next = 0;
    int r;

    for (size_t i = 0; i < count; i++) {
        if (processes[i].rank <= (i > 0 ? processes[i - 1].rank : -1) ||
            processes[i].rank >= LOG_RANKS_MAX)
            return error_set(err, EINVAL, "cannot write a trace: rank %d is out of order or range",
                             processes[i].rank);
        cover(&span, &processes[i]);
    }
    if (count == 0)
        return error_set(err, EINVAL, "cannot write a trace without a process");
    r = archive_start(&archive, out, &span, processes[count - 1].rank + 1, err);
    if (r < 0)
        return r;
    symbols_start(&symbols, &archive);
    for (size_t i = 0; i < count && !archive_failed(&archive); i++) {
        write_missing(&archive, next, processes[i].rank);
        next = processes[i].rank + 1;
        write_without_events(&archive, &processes[i]);
    }
    archive_define_locations(&archive);
    symbols_finish(&symbols);
    return archive_finish(&archive, err);
}
