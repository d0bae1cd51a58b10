/* Turns a block's columns of threads and CPUs back into ticks, for node_tick_enter(). */
#include "base/hash.h"
#include "collector/report/gather.h"

#include <limits.h>

static void forget_affinities(struct gather *gather)
{
    ranges *set;

    for (size_t at = 0; (set = map_next(&gather->affinities, &at));) {
        ranges_free(set);
        free(set);
    }
    map_free(&gather->affinities);
}

void gather_threads_free(struct gather *gather)
{
    forget_affinities(gather);
    map_free(&gather->sightings);
    free(gather->tasks.items);
    free(gather->found.items);
    free(gather->threads.items);
    free(gather->uses.items);
    free(gather->cpus.items);
}

static uint64_t identity(uint32_t tid, uint64_t start)
{
    return hash_number(hash_number(0, tid), start);
}

/* A process is also listed by its pid alone, under a start that no thread has. */
static int read_tasks(struct gather *gather)
{
    struct record record;
    struct reader records;
    int r = block_tasks(gather->block, &records);

    gather->tasks.count = 0;
    map_free(&gather->sightings);
    while (r == 0 && (r = record_read(&records, &record)) > 0) {
        struct task_sighting *task = record.type == RECORD_TASK ? array_add(&gather->tasks) : NULL;

        if (!task)
            return record.type == RECORD_TASK ? -ENOMEM : -EBADMSG;
        *task = record.task;
        r = 0;
    }
    for (size_t i = 0; r == 0 && i < gather->tasks.count; i++) {
        struct task_sighting *task = &gather->tasks.items[i];

        r = map_put(&gather->sightings, identity(task->tid, task->start), task);
        if (r == 0 && task->tid == task->pid)
            r = map_put(&gather->sightings, identity(task->pid, UINT64_MAX), task);
    }
    return r;
}

/* One set for each text, so that sets compare by address. NULL when out of memory. */
static const ranges *affinity_of(struct gather *gather, const char *text)
{
    uint64_t key = hash_text(0, text);
    ranges *set = map_get(&gather->affinities, key);

    if (set)
        return set;
    set = calloc(1, sizeof(*set));
    if (!set || map_put(&gather->affinities, key, set) < 0) {
        free(set);
        return NULL;
    }
    if (ranges_parse(text, set) < 0)
        ranges_free(set);
    return set;
}

/* As the task lists do, it names a kernel thread to anyone, and a process to who may see it. */
static void describe_other(const struct gather *gather, const struct task_sighting *task,
                           const struct place *place, struct tick_thread *thread)
{
    const struct task_sighting *process =
        map_get(&gather->sightings, identity(task->pid, UINT64_MAX));
    bool in_kernel = task->kind == TASK_KTHREAD;
    const char *name = process ? process->name : task->name;
    struct culprit *who = &thread->who;
    char user[USER_NAME_SIZE];

    thread->key = hash_text(hash_number(1, task->uid), task->family[0] ? task->family : name);
    who->kind = in_kernel ? CULPRIT_KTHREAD : CULPRIT_PROCESS;
    who->pid = (int32_t)task->pid;
    if (!in_kernel && (!name[0] || !viewer_sees(gather->viewer, place ? place->uid : task->uid)))
        return;
    text_copy(who->name, sizeof(who->name), name);
    text_copy(who->user, sizeof(who->user), user_name(task->uid, user));
    text_copy(who->job, sizeof(who->job), place ? place->id : "");
}

static int find_thread(struct gather *gather, const struct block_cursor *cursor)
{
    const struct task_sighting *task =
        map_get(&gather->sightings, identity(cursor->subject.number, cursor->subject.ref));
    struct gathered_thread *found = task ? array_add(&gather->found) : NULL;
    const struct place *place = NULL;
    struct tick_thread *thread;
    int32_t rank = -1;

    if (!found)
        return task ? -ENOMEM : 0;
    found->cursor = *cursor;
    thread = &found->thread;
    if (task->job)
        place = place_of_task(&gather->places, gather->stored->id, task, &rank);
    thread->own = place && place->job == gather->job;
    if (!thread->own) {
        describe_other(gather, task, place, thread);
        return 0;
    }
    text_copy(thread->who.name, sizeof(thread->who.name), task->name);
    if (task->role != ROLE_MPI_HELPER)
        thread->rank = gather_rank(gather, place, rank, &thread->launch);
    thread->affinity = task->affinity;
    thread->allowed = affinity_of(gather, task->affinity);
    if (!thread->allowed)
        return -ENOMEM;
    for (size_t i = 0; i < thread->allowed->count; i++) {
        const struct range *range = &thread->allowed->items[i];

        for (unsigned cpu = range->first; cpu <= MIN(range->last, CPU_NUMBER_MAX - 1); cpu++)
            gather->allowed.words[cpu / LONG_BIT] |= 1UL << cpu % LONG_BIT;
    }
    return 0;
}

/* Ranks' threads come first, each rank's together. */
static int by_rank(const void *left, const void *right)
{
    const struct gathered_thread *a = left, *b = right;

    if (a->thread.rank != b->thread.rank)
        return ORDER((uintptr_t)b->thread.rank, (uintptr_t)a->thread.rank);
    if (a->thread.own != b->thread.own)
        return ORDER(b->thread.own, a->thread.own);
    return ORDER(a->cursor.subject.number, b->cursor.subject.number);
}

static void set_use(struct tick_use *use, enum counter counter, int64_t value)
{
    float seconds = (float)value * USEC / SEC;

    if (counter == COUNTER_TASK_STATE)
        use->state = (char)(value > 0 && value <= CHAR_MAX ? value : '?');
    else if (counter == COUNTER_TASK_LAST_CPU)
        use->cpu = (int32_t)MIN(value, CPU_NUMBER_MAX);
    else if (counter == COUNTER_TASK_RUNQ_WAIT)
        use->waited = seconds;
    else if (counter == COUNTER_TASK_IO_WAIT)
        use->io_wait = seconds;
    else if (counter == COUNTER_TASK_FAULTS_MAJOR)
        use->faults = (float)value;
    else
        use->ran += seconds;
}

static int load_thread(struct gather *gather, size_t place, size_t *cpus)
{
    /* Of a thread of others, only the first four are wanted. */
    static const enum counter counters[] = {COUNTER_TASK_STATE,       COUNTER_TASK_LAST_CPU,
                                            COUNTER_TASK_CPU_USR,     COUNTER_TASK_CPU_SYS,
                                            COUNTER_TASK_RUNQ_WAIT,   COUNTER_TASK_IO_WAIT,
                                            COUNTER_TASK_FAULTS_MAJOR};
    const struct gathered_thread *found = &gather->found.items[place];
    size_t count = gather->found.count, rows = gather->end_row - gather->first_row;
    struct tick_use *uses = gather->uses.items + place;
    int r = 0;

    gather->threads.items[place] = found->thread;
    for (size_t row = 0; row < rows; row++)
        uses[row * count] = (struct tick_use){.cpu = -1};
    for (size_t i = 0; r >= 0 && i < (found->thread.own ? COUNT_OF(counters) : 4); i++) {
        const int64_t *values = gather->values[0] + gather->first_row;

        r = gather_values(gather, &found->cursor, counters[i], i < 2, 0);
        for (size_t row = 0; r > 0 && row < rows; row++) {
            if (values[row] >= 0)
                set_use(&uses[row * count], counters[i], values[row]);
        }
    }
    for (size_t row = 0; row < rows; row++)
        *cpus = MAX(*cpus, (size_t)(uses[row * count].cpu + 1));
    return MIN(r, 0);
}

static int count_cpu(struct gather *gather, const struct block_cursor *cursor)
{
    gather->cpu_count = MAX(gather->cpu_count, MIN(cursor->subject.number, CPU_NUMBER_MAX) + 1);
    return 0;
}

static int load_cpu(struct gather *gather, const struct block_cursor *cursor)
{
    static const enum counter counters[] = {COUNTER_CPU_IDLE, COUNTER_CPU_IOWAIT,
                                            COUNTER_CPU_STEAL};
    size_t number = cursor->subject.number;
    int r = 0;

    for (size_t i = 0; r >= 0 && i < COUNT_OF(counters) && number < gather->cpu_count; i++) {
        r = gather_values(gather, cursor, counters[i], false, 0);
        for (size_t row = gather->first_row; r > 0 && row < gather->end_row; row++) {
            struct tick_cpu *cpu =
                &gather->cpus.items[(row - gather->first_row) * gather->cpu_count + number];
            float seconds = (float)((double)gather->values[0][row] * REPORT_CPU_QUANTUM);

            if (seconds >= 0 && counters[i] == COUNTER_CPU_STEAL)
                cpu->stolen = seconds;
            else if (seconds >= 0)
                cpu->idle = fmaxf(cpu->idle, 0) + seconds;
        }
    }
    return r;
}

static int load(struct gather *gather)
{
    size_t count = gather->found.count, rows = gather->end_row - gather->first_row;
    int r = array_reserve(&gather->threads, count);

    gather->cpu_count = 1;
    if (r == 0)
        r = array_reserve(&gather->uses, count * rows);
    for (size_t i = 0; r == 0 && i < count; i++)
        r = load_thread(gather, i, &gather->cpu_count);
    if (r == 0)
        r = gather_each(gather, SCOPE_CPU, count_cpu);
    if (r == 0)
        r = array_reserve(&gather->cpus, gather->cpu_count * rows);
    for (size_t i = 0; r == 0 && i < gather->cpu_count * rows; i++)
        gather->cpus.items[i] = (struct tick_cpu){.idle = NAN};
    return r < 0 ? r : gather_each(gather, SCOPE_CPU, load_cpu);
}

/* The seconds of the tick that are the job's, and in which it had no rank on any node. */
static double lull_in(const struct gather *gather, size_t row)
{
    int64_t from = MAX(gather_from(gather, row), gather->input->start);
    int64_t to = MIN(gather->block->realtime[row], gather->input->end);

    return from < to ? seconds_between(from + spans_cover(gather->with_ranks, from, to), to) : 0;
}

int gather_threads(struct gather *gather)
{
    int r = read_tasks(gather);

    gather->found.count = 0;
    if (r == 0)
        r = gather_each(gather, SCOPE_THREAD, find_thread);
    array_sort(&gather->found, by_rank);
    if (r < 0 || gather->found.count == 0 || !gather->found.items[0].thread.own)
        return r;
    r = load(gather);
    for (size_t row = gather->first_row; r == 0 && row < gather->end_row; row++) {
        size_t nth = row - gather->first_row;

        r = node_tick_enter(&(struct node_tick){
            .from = gather_from(gather, row),
            .to = gather->block->realtime[row],
            .throttled = (double)gather->throttled[row] * USEC / SEC,
            .lull = lull_in(gather, row),
            .node = gather->node,
            .count = gather->found.count,
            .threads = gather->threads.items,
            .uses = gather->uses.items + nth * gather->found.count,
            .cpu_count = gather->cpu_count,
            .cpus = gather->cpus.items + nth * gather->cpu_count,
        });
    }
    return r;
}
