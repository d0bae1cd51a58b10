/* The routes that list tasks: /nodes/{name}/tasks and /jobs/{job}/neighbours. */
#include "collector/api/routes.h"
#include "collector/query/threads.h"

#include <ctype.h>

struct listing {
    struct request *request;
    struct thread_choice choice;
    int64_t job; /* 0 for all */
    struct places places;
    struct threads threads;
    ARRAY(const struct thread *) shown;
};

static void listing_free(struct listing *listing)
{
    ranges_free(&listing->choice.cpus);
    places_free(&listing->places);
    threads_free(&listing->threads);
    free(listing->shown.items);
}

static int busiest_first(const void *left, const void *right)
{
    const struct thread *a = *(const struct thread *const *)left;
    const struct thread *b = *(const struct thread *const *)right;

    if (thread_cpu(a) != thread_cpu(b))
        return ORDER(thread_cpu(b), thread_cpu(a));
    return a->task.tid != b->task.tid ? ORDER(a->task.tid, b->task.tid)
                                      : ORDER(a->task.start, b->task.start);
}

static int gather(struct listing *listing)
{
    const struct thread *thread;
    int r = threads_measure(&listing->threads, listing->request->db, &listing->choice);

    if (r == 0)
        r = array_reserve(&listing->shown, listing->threads.by_identity.count);
    if (r < 0)
        return r;
    for (size_t at = 0; (thread = map_next(&listing->threads.by_identity, &at));) {
        const struct place *job =
            place_of_job(&listing->places, listing->choice.node, thread->task.job);

        if (thread->sampled && (!listing->job || (job && job->job == listing->job)))
            listing->shown.items[listing->shown.count++] = thread;
    }
    array_sort(&listing->shown, busiest_first);
    return 0;
}

static json_t *percent(const struct listing *listing, int64_t microseconds)
{
    double share = (double)microseconds * (double)USEC / (double)listing->threads.covered;

    if (microseconds == NO_VALUE || listing->threads.covered <= 0)
        return json_null();
    return json_rounded(100 * share, 3);
}

static json_t *describe_use(const struct listing *listing, const struct thread *thread)
{
    static const char *const counts[MEASURE_COUNT] = {
        [MEASURE_SWITCHES_VOLUNTARY] = "switches_voluntary",
        [MEASURE_SWITCHES_FORCED] = "switches_forced",
        [MEASURE_MIGRATIONS] = "migrations",
        [MEASURE_FAULTS_MINOR] = "faults_minor",
        [MEASURE_FAULTS_MAJOR] = "faults_major",
        [MEASURE_READ] = "read_bytes",
        [MEASURE_WRITE] = "written_bytes",
        [MEASURE_RSS] = "rss",
        [MEASURE_LAST_CPU] = "last_cpu",
    };
    int64_t letter = thread->of[MEASURE_STATE];
    char state[2] = {(char)letter};
    json_t *use =
        json_pack("{so so so so so so}", "state",
                  json_text(letter > 0 && letter < 128 && isalpha((int)letter) ? state : NULL),
                  "cpu_percent", percent(listing, thread_cpu(thread)), "usr_percent",
                  percent(listing, thread->of[MEASURE_USR]), "sys_percent",
                  percent(listing, thread->of[MEASURE_SYS]), "runq_wait_percent",
                  percent(listing, thread->of[MEASURE_RUNQ_WAIT]), "io_wait_percent",
                  percent(listing, thread->of[MEASURE_IO_WAIT]));

    for (int i = 0; i < MEASURE_COUNT; i++) {
        if (counts[i])
            json_object_set_new(use, counts[i], json_integer_if(thread->of[i] >= 0, thread->of[i]));
    }
    return use;
}

static json_t *text_if(bool shown, const char *text)
{
    return json_text(shown && text && text[0] ? text : NULL);
}

static json_t *describe_task(struct listing *listing, const struct thread *thread)
{
    static const char *const kinds[] = {
        [TASK_PROCESS] = "process", [TASK_LWP] = "lwp", [TASK_KTHREAD] = "kthread"};
    static const char *const roles[] = {[ROLE_RANK_MAIN] = "rank_main",
                                        [ROLE_APPLICATION] = "application",
                                        [ROLE_MPI_HELPER] = "mpi_helper",
                                        [ROLE_LAUNCHER] = "launcher"};
    const struct viewer *viewer = &listing->request->viewer;
    const struct task_sighting *task = &thread->task;
    char user[USER_NAME_SIZE];
    int32_t rank;
    const struct place *place = place_of_task(&listing->places, listing->choice.node, task, &rank);
    bool in_job = place && viewer_sees(viewer, place->uid);
    bool named = in_job || task->kind == TASK_KTHREAD || (!place && viewer_sees(viewer, task->uid));
    AUTO_JSON json_t *use = describe_use(listing, thread);
    AUTO_JSON json_t *described = json_pack(
        "{sI sI so so ss so so so so so so so}", "pid", (json_int_t)task->pid, "tid",
        (json_int_t)task->tid, "name", json_text(named ? task->name : NULL), "user",
        json_text(named ? user_name(task->uid, user) : NULL), "kind", kinds[task->kind], "role",
        text_if(named, task->role < COUNT_OF(roles) ? roles[task->role] : NULL), "family",
        text_if(true, task->family), "affinity", text_if(true, task->affinity), "job",
        json_text(in_job ? place->id : NULL), "job_key", json_text(in_job ? place->key : NULL),
        "launch", json_integer_if(in_job && place->launch >= 0, in_job ? place->launch : 0), "rank",
        json_integer_if(in_job && rank >= 0, rank));

    return json_object_update(described, use) < 0 ? NULL : TAKE(described);
}

static json_t *node_name(struct request *request, int64_t node)
{
    AUTO_ROWS sqlite3_stmt *row =
        db_select(request->db, "SELECT name FROM nodes WHERE id = ?1", DB_INT(node));

    return json_text(db_next(request->db, row) ? row_text(row, 0) : NULL);
}

/* `listing->choice.window` is the default one. */
static int list_tasks(struct listing *listing)
{
    struct thread_choice *choice = &listing->choice;
    struct request *request = listing->request;
    struct page page;
    json_t *list;
    size_t at;
    int r = request_page(request, &page);

    if (r == 0)
        r = request_window(request, &choice->window);
    if (r < 0)
        return r;
    page_hold_window(&page, &choice->window);
    r = gather(listing);
    if (r < 0)
        return refuse_work(request, r);

    list = json_array();
    for (at = (size_t)page.cursor[0]; at < listing->shown.count && page.limit-- > 0; at++)
        request->body.failed |=
            json_array_append_new(list, describe_task(listing, listing->shown.items[at])) < 0;
    page.cursor[0] = (int64_t)at;
    return request_answer(request, json_pack("{so so so so so so}", "tasks", list, "node",
                                             node_name(request, choice->node), "other_cpu_percent",
                                             percent(listing, listing->threads.other_cpu), "from",
                                             json_seconds(choice->window.from), "to",
                                             json_seconds(choice->window.to), "next",
                                             page_next(&page, at < listing->shown.count)));
}

int route_tasks(struct request *request)
{
    AUTO(listing_free) struct listing listing = {.request = request, .places.db = request->db};
    const char *job = request_text(request, "job");
    struct thread_choice *choice = &listing.choice;
    int64_t last_seen;
    int r = find_node(request, request->subject, &choice->node);

    if (r == 0 && job)
        r = find_job(request, job, &listing.job);
    if (r == 0)
        r = request_ranges(request, "cpus", &choice->cpus);
    if (r < 0)
        return r;
    last_seen =
        db_number(request->db, "SELECT last_seen FROM nodes WHERE id = ?1", DB_INT(choice->node));
    choice->window = job ? job_window(request, listing.job)
                         : request_default_window(request, last_seen, TASKS_WINDOW_DEFAULT);
    return list_tasks(&listing);
}

/* In the launch of that number or, for -1, in the longest that has such a rank. */
static bool find_rank(struct request *request, int64_t job, int64_t launch,
                      struct thread_choice *choice)
{
    AUTO_ROWS sqlite3_stmt *row = db_select(
        request->db,
        "SELECT r.node, n.ref, r.start, coalesce(r.stop + interval / 2, ?4) AS until FROM launches "
        "l"
        " JOIN ranks r ON r.launch = l.id JOIN nodes ON nodes.id = r.node"
        " JOIN launch_nodes n ON n.launch = l.id AND n.node = r.node"
        " WHERE l.job = ?1 AND r.rank = ?3 AND " SQL_LAUNCH_COUNTS
        " AND (?2 < 0 OR ?2 = " SQL_LAUNCH_NUMBER ") ORDER BY until - l.start DESC LIMIT 1",
        DB_INT(job), DB_INT(launch), DB_INT(choice->rank), DB_INT(request->now));

    if (!db_next(request->db, row))
        return false;
    choice->node = row_number(row, 0);
    choice->launch = (uint64_t)row_number(row, 1);
    choice->window = (struct window){MAX(row_number(row, 2), 0), MAX(row_number(row, 3), 0)};
    return true;
}

int route_neighbours(struct request *request)
{
    AUTO(listing_free) struct listing listing = {.request = request, .places.db = request->db};
    int64_t job, launch = -1, rank = -1;
    int r = find_job(request, request->subject, &job);

    if (r == 0)
        r = request_integer(request, "launch", 0, INT32_MAX, &launch);
    if (r == 0)
        r = request_integer(request, "rank", 0, INT32_MAX, &rank);
    if (r < 0)
        return r;
    if (rank < 0)
        return refuse_parameter(request, "'rank' is missing; name one, as in rank=0");
    listing.choice.rank = (int32_t)rank;
    if (!find_rank(request, job, launch, &listing.choice))
        return refuse(
            request, 404, "unknown_rank",
            "the job has no rank %d%s; 'rankmon jobs JOB' or /api/v1/jobs/JOB lists its ranks",
            listing.choice.rank, launch < 0 ? "" : " in that launch");
    return list_tasks(&listing);
}
