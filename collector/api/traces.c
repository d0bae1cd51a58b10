/* Finds a job's traces, and has the routes that list and remove them. */
#include "collector/api/traces.h"

#include "analysis/annex.h"
#include "collector/verdicts/queue.h"

#include <fcntl.h>

void trace_choice_free(struct trace_choice *choice)
{
    timeline_close(&choice->timeline);
    ranges_free(&choice->ranks);
}

int refuse_trace(struct request *request, int code)
{
    if (code == -ENOMEM)
        return refuse_work(request, code);
    if (code == -EPROTONOSUPPORT)
        return refuse(request, 409, "newer_trace",
                      "the stored trace has a newer format; upgrade the collector");
    if (code == -EBADMSG)
        return refuse(request, 409, "damaged_trace",
                      "the stored trace is damaged; import it again");
    return refuse(request, 503, "store_failed",
                  "the collector cannot use its folder of traces (%s); tell its admin",
                  strerror(-code));
}

int trace_find_job(struct request *request, struct trace_choice *choice)
{
    AUTO_ROWS sqlite3_stmt *row = NULL;
    int r = find_job(request, request->subject, &choice->job);

    if (r < 0)
        return r;
    row = db_select(request->db, "SELECT uid, key FROM jobs WHERE id = ?1", DB_INT(choice->job));
    if (!db_next(request->db, row))
        return refuse_work(request, -ENOMEM);
    choice->file.uid = (uid_t)row_number(row, 0);
    text_copy(choice->file.job, sizeof(choice->file.job), row_text(row, 1));
    return 0;
}

int trace_read_id(struct request *request, const char *name, uint64_t *id)
{
    const char *text = request_text(request, name);

    if (!text)
        return 0;
    if (strspn(text, "0123456789abcdef") != TIMELINE_ID_SIZE - 1 || text[TIMELINE_ID_SIZE - 1])
        return refuse_parameter(request, "%s: '%.100s' is not a trace's id, of 16 hex digits", name,
                                text);
    *id = strtoull(text, NULL, 16);
    return 0;
}

static bool is_trace(const struct shelved *file)
{
    return file->whole && !ANNEX_IS_ALONE(file->id);
}

static int list_traces(struct request *request, struct trace_choice *choice,
                       struct shelf_list *list)
{
    int r = trace_find_job(request, choice);

    if (r < 0)
        return r;
    r = shelf_list(request->store, &choice->file.uid, choice->file.job, list);
    return r < 0 ? refuse_trace(request, r) : 0;
}

static int open_trace(struct request *request, struct trace_choice *choice,
                      const struct shelved *file)
{
    timeline_close(&choice->timeline);
    choice->file = *file;
    return shelf_read(request->store, file, &choice->timeline);
}

int refuse_unknown_trace(struct request *request)
{
    return refuse(request, 404, "unknown_trace",
                  "the job has no such trace; /api/v1/jobs/JOB/traces lists its traces, and "
                  "'rankmon import' adds one");
}

#define SELECT_LAUNCHES                                                                            \
    "SELECT " SQL_LAUNCH_NUMBER " AS number, (SELECT max(coalesce(stop, ?2)) FROM launch_nodes"    \
    " WHERE launch = l.id) - start AS length FROM launches l WHERE job = ?1 "                      \
    "AND " SQL_LAUNCH_COUNTS

/* -1 if the job has no such launch. */
static int64_t launch_length(struct request *request, int64_t job, int64_t launch)
{
    return db_number(request->db,
                     "SELECT 1 + max(coalesce(length, 0), 0) FROM (" SELECT_LAUNCHES
                     ") WHERE number = ?3",
                     DB_INT(job), DB_INT(request->now), DB_INT(launch)) -
           1;
}

/* The latest import of the wanted launch, or else of the longest. */
static const struct shelved *pick_by_launch(struct request *request,
                                            const struct trace_choice *choice,
                                            const struct shelf_list *list)
{
    const struct shelved *picked = NULL;
    int64_t longest = INT64_MIN;

    for (size_t i = 0; i < list->files.count; i++) {
        const struct shelved *file = &list->files.items[i];
        AUTO_CLOSE int fd = is_trace(file) ? shelf_open(request->store, file, O_RDONLY) : -ENOENT;
        struct timeline_summary summary = {0};
        int r = fd < 0 ? fd : timeline_read_summary(fd, &summary);
        int64_t launch = (int64_t)summary.launch - 1, length;

        if (r == -ENOENT || (r == 0 && choice->launch >= 0 && launch != choice->launch))
            continue;
        /* One that cannot be read is picked only to be reported, if there is no other. */
        length = r < 0 ? INT64_MIN : launch_length(request, choice->job, launch);
        if (length >= longest) {
            longest = length;
            picked = file;
        }
    }
    return picked;
}

static int choose_bare_launch(struct request *request, struct trace_choice *choice)
{
    if (choice->launch >= 0 && launch_length(request, choice->job, choice->launch) < 0)
        return refuse(request, 404, "unknown_launch",
                      "the job has no launch %" PRId64 "; /api/v1/jobs/JOB lists its launches",
                      choice->launch);
    if (choice->launch < 0)
        choice->launch =
            db_number(request->db,
                      "SELECT 1 + number FROM (" SELECT_LAUNCHES ") ORDER BY length DESC LIMIT 1",
                      DB_INT(choice->job), DB_INT(request->now)) -
            1;
    return 0;
}

int trace_choose(struct request *request, struct trace_choice *choice)
{
    AUTO(shelf_list_free) struct shelf_list list = {0};
    bool named = request_text(request, "trace");
    const struct shelved *file = &choice->file;
    int r = list_traces(request, choice, &list);

    if (r == 0)
        r = trace_read_id(request, "trace", &choice->file.id);
    if (r == 0)
        r = request_integer(request, "launch", 0, INT32_MAX, &choice->launch);
    if (r == 0)
        r = request_ranges(request, "ranks", &choice->ranks);
    if (r < 0)
        return r;
    choice->file.whole = true;
    if (!named)
        file = pick_by_launch(request, choice, &list);
    if (!file)
        return choose_bare_launch(request, choice);
    r = open_trace(request, choice, file);
    if (r == 0)
        r = shelf_verify(request->db, &choice->timeline);
    if (r == -ENOENT ||
        (r == 0 && choice->launch >= 0 && choice->launch + 1 != choice->timeline.summary.launch))
        return refuse_unknown_trace(request);
    choice->launch = (int64_t)choice->timeline.summary.launch - 1;
    return r < 0 ? refuse_trace(request, r) : 0;
}

json_t *trace_describe(const struct trace_choice *choice)
{
    const struct timeline_file *timeline = &choice->timeline;
    const struct timeline_summary *summary = &timeline->summary;

    if (timeline->fd < 0)
        return json_null();
    return json_pack(
        "{so so so so so so so sI sI sI sI so}", "id", json_sprintf(TIMELINE_ID, choice->file.id),
        "name", json_text(timeline->name), "format", json_text(timeline->format), "launch",
        json_integer_if(summary->launch, (int64_t)summary->launch - 1), "start",
        json_seconds((int64_t)summary->start), "end",
        json_seconds((int64_t)(summary->start + summary->length)), "clock_error",
        json_seconds((int64_t)timeline->error), "threads", (json_int_t)timeline->threads.count,
        "events", (json_int_t)timeline->events, "messages", (json_int_t)timeline->messages, "bytes",
        (json_int_t)summary->size, "imported", json_seconds(choice->file.written));
}

static int answer_traces(struct request *request)
{
    AUTO(trace_choice_free) struct trace_choice choice = NO_TRACE_CHOICE;
    AUTO(shelf_list_free) struct shelf_list list = {0};
    AUTO_JSON json_t *traces = json_array();
    bool more = false;
    struct page page = {0};
    int r = list_traces(request, &choice, &list);

    if (r == 0)
        r = request_page(request, &page);
    if (r < 0)
        return r;
    for (size_t i = 0; i < list.files.count && db_goes_on(request->db); i++) {
        const struct shelved *file = &list.files.items[i];

        if (!is_trace(file) || (page.resumed && (file->written != page.cursor[0]
                                                     ? file->written < page.cursor[0]
                                                     : file->id <= (uint64_t)page.cursor[1])))
            continue;
        more = json_array_size(traces) == (size_t)page.limit;
        if (more)
            break;
        r = open_trace(request, &choice, file);
        if (r == -ENOENT || r == -EBADMSG || r == -EPROTONOSUPPORT)
            continue;
        if (r < 0)
            return refuse_trace(request, r);
        request->body.failed |= json_array_append_new(traces, trace_describe(&choice)) < 0;
        page.cursor[0] = file->written;
        page.cursor[1] = (int64_t)file->id;
    }
    return request_answer(request,
                          json_pack("{sO so}", "traces", traces, "next", page_next(&page, more)));
}

static int answer_remove_trace(struct request *request)
{
    AUTO(trace_choice_free) struct trace_choice choice = NO_TRACE_CHOICE;
    int r = trace_find_job(request, &choice);

    if (r == 0 && !request_text(request, "id"))
        r = refuse_parameter(request, "'id' is missing; /api/v1/jobs/JOB/traces lists the ids");
    if (r == 0)
        r = trace_read_id(request, "id", &choice.file.id);
    if (r < 0)
        return r;
    choice.file.whole = true;
    r = shelf_remove(request->store, &choice.file);
    if (r < 0)
        return r == -ENOENT ? refuse_unknown_trace(request) : refuse_trace(request, r);
    shelf_changed(request->store);
    verdicts_renew(request->store, choice.file.job);
    return request_answer(request, json_pack("{ss}", "removed", request_text(request, "id")));
}

const struct route traces_route = {
    .path = "/api/v1/jobs/{job}/traces",
    .summary = "The job's imported traces, oldest first",
    .answer = "{traces:[" TRACE_SHAPE "] next:string?}",
    .list = "traces",
    .run = answer_traces,
};

const struct route remove_trace_route = {
    .method = "DELETE",
    .path = "/api/v1/jobs/{job}/traces",
    .summary = "Removes an imported trace",
    .access = ACCESS_USER,
    .parameters = PARAMETERS(REQUIRED_PARAMETER("id", "The trace's id")),
    .answer = "{removed:string}",
    .run = answer_remove_trace,
};
