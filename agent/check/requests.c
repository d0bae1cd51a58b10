/* Keeps the table of requests, and checks the calls that start, cancel and free them. */
#include "agent/check/requests.h"

#include "agent/check/messages.h"
#include "base/map.h"
#include "base/text.h"

static struct {
    struct map requests; /* by handle */
    uint64_t lists;
} self;

static void let_go(struct request *request)
{
    if (!request || --request->users > 0)
        return;
    memory_release(&request->hold, NULL);
    memory_free(&request->memory);
    free(request);
}

/* MPI may have given the handle to another thread already. */
void request_forget(struct request *request)
{
    if (request && map_get(&self.requests, HANDLE_KEY(request->handle)) == request)
        let_go(map_remove(&self.requests, HANDLE_KEY(request->handle)));
}

static int query_stand_in(void *data UNUSED, MPI_Status *status)
{
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    PMPI_Status_set_cancelled(status, 0);
    return PMPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int free_stand_in(void *data UNUSED)
{
    return MPI_SUCCESS;
}

static int cancel_stand_in(void *data UNUSED, int complete UNUSED)
{
    return MPI_SUCCESS;
}

/* All that finish at once share a handle. Each gets its own, or no wait could be told apart. */
static bool stand_in(MPI_Request *handle)
{
    MPI_Request own;

    if (PMPI_Grequest_start(query_stand_in, free_stand_in, cancel_stand_in, NULL, &own) !=
        MPI_SUCCESS)
        return false;
    PMPI_Grequest_complete(own);
    *handle = own;
    return true;
}

void request_made(struct checked *call, bool persistent)
{
    MPI_Request *handle = ARG(call, MPI_Request *, REQUEST);
    bool started = call->last_operation >= call->first_operation;
    struct request *request;

    if (*handle == MPI_REQUEST_NULL ||
        (abi_request_is_shared(*handle) &&
         (!started || call->message.step == CHECK_RECEIVE || !stand_in(handle))))
        return;
    request = malloc(sizeof(*request));
    request_forget(map_get(&self.requests, HANDLE_KEY(*handle)));
    if (!request || map_put(&self.requests, HANDLE_KEY(*handle), request) < 0) {
        free(request);
        journal_flag(CHECK_BLIND);
        return;
    }
    *request = (struct request){.handle = *handle,
                                .note = *call_note(call),
                                .message = call->message,
                                .memory = call->memory,
                                .operation = started ? call->last_operation : 0,
                                .users = 1,
                                .persistent = persistent,
                                .active = !persistent};
    call->memory = (struct memory){0};
    if (!persistent)
        memory_hold(&request->hold, &request->memory, &request->note);
}

void request_other_before(struct checked *call)
{
    call_record(call);
    if (!HAS(call, REQUEST))
        call_wait_step(call, CHECK_WAIT_ALL);
    journal_commit();
}

static void report_illegal(struct checked *call, const struct request *request, const char *what)
{
    check_error(CHECK_ILLEGAL_CALL, false, call_note(call), &request->note, "%s was given %s",
                call->function->name, what);
}

const MPI_Request *request_handles(const struct checked *call)
{
    return HAS(call, REQUESTS) ? ARG(call, MPI_Request *, REQUESTS)
                               : ARG(call, MPI_Request *, REQUEST);
}

void requests_watch(struct checked *call, const MPI_Request *handles)
{
    int count = HAS(call, REQUESTS) ? ARG(call, int, COUNT) : 1;

    if (!handles || count <= 0)
        return;
    call->watched =
        count > WATCHED_FEW ? calloc((size_t)count, sizeof(struct request *)) : call->few_watched;
    if (!call->watched) {
        journal_flag(CHECK_BLIND);
        return;
    }
    call->watched_count = (size_t)count;
    self.lists++;
    for (int i = 0; i < count; i++) {
        struct request *request =
            handles[i] == MPI_REQUEST_NULL ? NULL : map_get(&self.requests, HANDLE_KEY(handles[i]));

        if (request && request->listed == self.lists)
            report_illegal(call, TAKE(request), "the same request twice");
        call->watched[i] = request;
        if (request) {
            request->listed = self.lists;
            request->users++;
        }
    }
}

void requests_unwatch(struct checked *call)
{
    for (size_t i = 0; i < call->watched_count; i++)
        let_go(call->watched[i]);
    if (call->watched != call->few_watched)
        free(call->watched);
}

/* Each is recorded with the call that made it, which has the arguments. */
static void start(struct checked *call, struct request *request)
{
    request->note.ticks = call_note(call)->ticks;
    request->note.thread = call->note.thread;
    message_check_room(&request->message, &request->note);
    journal_begin(CHECK_CALL);
    note_put(&request->note);
    request->operation = message_put(call, &request->message);
    journal_commit();
}

static void before_start(struct checked *call)
{
    requests_watch(call, request_handles(call));
    for (size_t i = 0; i < call->watched_count; i++) {
        struct request *request = call->watched[i];

        if (request && !request->persistent)
            report_illegal(call, request, "a request that is not persistent");
        else if (request && request->active)
            report_illegal(call, request, "a request that is still active");
        else if (request)
            start(call, request);
    }
}

static void after_start(struct checked *call)
{
    for (size_t i = 0; call->result == MPI_SUCCESS && i < call->watched_count; i++) {
        struct request *request = call->watched[i];

        if (!request || request->active)
            continue;
        request->active = true;
        request->cancelled = false;
        /* Only now, so that those of one MPI_Startall are checked against each other. */
        memory_check(&request->memory, &request->note);
        memory_hold(&request->hold, &request->memory, &request->note);
    }
    requests_unwatch(call);
}

static void before_cancel(struct checked *call)
{
    struct request *request;

    requests_watch(call, request_handles(call));
    request = call->watched_count ? call->watched[0] : NULL;
    if (request && !request->active)
        report_illegal(call, request, "a persistent request that is not active");
    else if (request && request->message.step == CHECK_COLLECTIVE)
        report_illegal(call, request, "the request of a collective");
    else if (request)
        request->cancelled = true;
}

/* To free a send that is under way is legal: an answer can tell the program that it has ended. */
static void before_free(struct checked *call)
{
    const struct request *request;

    requests_watch(call, request_handles(call));
    request = call->watched_count ? call->watched[0] : NULL;
    if (request_is_under_way(request) && !request->cancelled &&
        (request->message.step == CHECK_COLLECTIVE || request->memory.writes.spans.count > 0 ||
         (request->message.step == CHECK_RECEIVE && request->message.count > 0 &&
          request->message.peer != CHECK_NULL)))
        check_error(CHECK_PREMATURE_FREE, false, call_note(call), &request->note,
                    "the request of %s was freed while it was active, so its end cannot be known",
                    request->note.function->name);
}

static void after_free(struct checked *call)
{
    struct request *request = call->watched_count ? call->watched[0] : NULL;

    if (call->result == MPI_SUCCESS && request_is_under_way(request) && request->cancelled &&
        request->operation)
        JOURNAL_RECORD(CHECK_OUTCOME, request->operation, CHECK_UNSURE);
    if (call->result == MPI_SUCCESS)
        request_forget(request);
    requests_unwatch(call);
}

const struct rules *request_rules(struct function *function)
{
    static const struct rules starting = {.before = before_start, .after = after_start};
    static const struct rules cancelling = {.before = before_cancel, .after = requests_unwatch};
    static const struct rules freeing = {.before = before_free, .after = after_free};

    if (text_after(function->name, "MPI_Start"))
        return &starting;
    if (function_is(function, "Cancel"))
        return &cancelling;
    return function_is(function, "Request_free") ? &freeing : NULL;
}

void requests_report_leaks(void)
{
    size_t position = 0;

    for (const struct request *request; (request = map_next(&self.requests, &position));)
        check_error(CHECK_REQUEST_NOT_FREED, false, &request->note, NULL,
                    "a request from %s was %s by MPI_Finalize", request->note.function->name,
                    request->active ? "not completed" : "not freed");
}
