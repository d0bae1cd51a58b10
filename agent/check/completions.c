/* Records what a wait waits for, and ends the requests that a wait or a test has completed. */
#include "agent/check/completions.h"

#include "agent/check/messages.h"
#include "agent/check/requests.h"
#include "base/text.h"

/* The operation that must be matched before the request can complete, or 0. */
static int64_t awaited(const struct request *request)
{
    return request_is_under_way(request) && !request->message.buffered && !request->cancelled
               ? request->operation
               : 0;
}

static void record_wait(struct checked *call, const MPI_Request *handles)
{
    bool any = HAS(call, INDEX) || HAS(call, INDICES);

    call_record(call);
    call_wait_step(call, any ? CHECK_WAIT_ANY : CHECK_WAIT_ALL);
    for (size_t i = 0; i < call->watched_count; i++) {
        const struct request *request = call->watched[i];

        /* To a wait for any, a 0 is something that may complete by itself. */
        if (request ? request->active : any && handles[i] != MPI_REQUEST_NULL)
            JOURNAL_PUT(awaited(request));
    }
    journal_commit();
}

static void before_completion(struct checked *call)
{
    MPI_Request only = ARG(call, MPI_Request, REQUEST);
    const MPI_Request *handles = call->function->variant ? &only : request_handles(call);
    bool needs_status = false;

    requests_watch(call, handles);
    for (size_t i = 0; i < call->watched_count; i++) {
        const struct request *request = call->watched[i];

        needs_status |= request_is_under_way(request) &&
                        (request->cancelled || message_is_wildcard(&request->message));
    }
    if (needs_status)
        call_statuses(call, HAS(call, STATUSES) ? call->watched_count : 1);
    if (!call->function->polls)
        record_wait(call, handles);
}

static void complete(struct checked *call, struct request *request, const MPI_Status *status)
{
    if (!request || !request->active)
        return;
    if (call->function->polls)
        call_note(call);
    if (request_is_under_way(request) && request->operation) {
        if (request->cancelled && (!status || abi_status_cancelled(status)))
            JOURNAL_RECORD(CHECK_OUTCOME, request->operation, status ? CHECK_VOID : CHECK_UNSURE);
        else if (message_is_wildcard(&request->message))
            message_matched(request->operation, status);
        if (request->message.step != CHECK_SEND &&
            (call->function->polls || HAS(call, INDEX) || HAS(call, INDICES)))
            JOURNAL_RECORD(CHECK_DONE, request->operation);
    }
    memory_release(&request->hold, call);
    request->active = request->finished = call->function->variant;
    if (!request->active && !request->persistent)
        request_forget(request);
}

static void complete_listed(struct checked *call)
{
    const int *indices = ARG(call, int *, INDICES);
    int count = indices ? *ARG(call, int *, DONE) : (int)call->watched_count;
    bool some_failed = abi_error_class(call->result) == MPI_ERR_IN_STATUS;

    if (HAS(call, INDEX)) {
        indices = ARG(call, int *, INDEX);
        count = 1;
    }
    for (int i = 0; i < count; i++) {
        size_t index = (size_t)(indices ? indices[i] : i);
        const MPI_Status *status = call->statuses ? &call->statuses[i] : NULL;

        if (index < call->watched_count &&
            (!some_failed || (status && status->MPI_ERROR != MPI_ERR_PENDING)))
            complete(call, call->watched[index], status);
    }
}

static void after_completion(struct checked *call)
{
    if (call_took_effect(call) && (!HAS(call, FLAG) || *ARG(call, int *, FLAG)))
        complete_listed(call);
    /* After a failure, only the handles tell which are gone. */
    for (size_t i = 0; call->result != MPI_SUCCESS && i < call->watched_count; i++) {
        if (!call->function->variant && call->watched[i] &&
            (call->watched[i]->persistent || request_handles(call)[i] == MPI_REQUEST_NULL))
            complete(call, call->watched[i], NULL);
    }
    requests_unwatch(call);
}

static void raise_hidden_error(struct checked *call)
{
    if (call->own_statuses && call->result == MPI_SUCCESS && function_is(call->function, "Waitall"))
        call->result = abi_raise_hidden_error(ARG(call, int, COUNT),
                                              ARG(call, MPI_Request *, REQUESTS), call->statuses);
}

const struct rules *completion_rules(struct function *function)
{
    static const struct rules completing = {
        .before = before_completion, .after = after_completion, .returned = raise_hidden_error};

    /* It takes the handle itself, and leaves the request. */
    if (function_is(function, "Request_get_status")) {
        function->variant = 1;
        return &completing;
    }
    return text_after(function->name, "MPI_Wait") || text_after(function->name, "MPI_Test")
               ? &completing
               : NULL;
}
