/* Gives each operation an id, and finds it again by its handle when it completes. */
#include "agent/mpi/requests.h"

#include "agent/mpi/files.h"
#include "agent/mpi/handles.h"
#include "trace/log-windows.h"

static struct {
    struct handles handles;
    _Atomic uint64_t last_id;
} self = {.handles = HANDLES_EMPTY};

uint64_t request_new_id(void)
{
    uint64_t id;

    if (rank_state.threaded)
        return ++self.last_id;
    id = atomic_load_explicit(&self.last_id, memory_order_relaxed) + 1;
    atomic_store_explicit(&self.last_id, id, memory_order_relaxed);
    return id;
}

static uint8_t *record_posting(struct call *call, const struct transfer *transfer, uint64_t id)
{
    if (transfer->kind == TRANSFER_SEND)
        return PUT_AT_ENTRY(call, LOG_SEND_POSTED, transfer->comm, transfer->peer, transfer->tag,
                            transfer->sent, id);
    return PUT_AT_ENTRY(
        call, transfer->kind == TRANSFER_RECEIVE ? LOG_RECEIVE_POSTED : LOG_COLLECTIVE_POSTED, id);
}

/* Without a status, a receive has nothing to record. A collective's status means nothing. */
static void record_completion(struct call *call, const struct pending *pending,
                              const MPI_Status *status)
{
    const struct transfer *transfer = &pending->transfer;

    if (transfer->kind == TRANSFER_COLLECTIVE)
        PUT_AT_RETURN(call, LOG_COLLECTIVE_DONE, transfer->comm, transfer->peer, transfer->tag,
                      transfer->sent, transfer->received, pending->request);
    else if (transfer->kind == TRANSFER_WINDOW)
        PUT_AT_RETURN(call, LOG_WINDOW_DONE, transfer->window, pending->request);
    else if (transfer->kind == TRANSFER_FILE)
        file_complete(call, transfer, pending->request, status);
    else if (status && abi_status_cancelled(status))
        PUT_AT_RETURN(call, LOG_CANCELLED, pending->request);
    else if (transfer->kind == TRANSFER_SEND)
        PUT_AT_RETURN(call, LOG_SEND_DONE, pending->request);
    else if (status)
        PUT_AT_RETURN(call, LOG_RECEIVE_DONE, transfer->comm, (uint32_t)status->MPI_SOURCE,
                      (uint32_t)status->MPI_TAG, abi_status_bytes(status), pending->request);
}

void request_post(struct call *call, struct transfer transfer)
{
    call->transfer = transfer;
    if (transfer.kind == TRANSFER_NONE)
        return;
    call->request =
        transfer.kind == TRANSFER_RECEIVE && transfer.matched ? transfer.matched : request_new_id();
    call->premature = record_posting(call, &transfer, call->request);
}

void request_posted(struct call *call, MPI_Request request)
{
    const struct live_thread *live = call->thread->live;
    struct pending pending;

    if (call->transfer.kind == TRANSFER_NONE)
        return;
    pending = (struct pending){.transfer = call->transfer,
                               .request = call->request,
                               .awaited = {live->comm, live->peer, live->tag}};
    /* A handle that many requests share could not tell later which of them was meant. */
    if (abi_request_is_shared(request))
        record_completion(call, &pending, NULL);
    else
        handles_add(&self.handles, HANDLE_KEY(request), &pending);
}

void request_persist(struct transfer transfer, MPI_Request request)
{
    if (transfer.kind != TRANSFER_NONE)
        handles_add(&self.handles, HANDLE_KEY(request),
                    &(struct pending){.transfer = transfer, .persistent = true});
}

static __attribute__((noinline)) bool make_room(struct watch *watch, size_t count)
{
    KEEP_ERRNO;

    watch->allocated = malloc(count * (sizeof(MPI_Status) + sizeof(MPI_Request)));
    if (!watch->allocated)
        return false;
    watch->statuses = watch->allocated;
    watch->requests = (MPI_Request *)(watch->statuses + count);
    return true;
}

void requests_watch(struct call *call, int count, const MPI_Request *requests)
{
    struct watch *watch = &call->watch;

    watch->count = 0;
    watch->horizon = handles_horizon(&self.handles);
    watch->requests = watch->few_requests;
    watch->statuses = watch->few_statuses;
    if (count <= 0 || !requests || (count > WATCHED_ON_STACK && !make_room(watch, (size_t)count)))
        return;
    for (int i = 0; i < count; i++)
        watch->requests[i] = requests[i];
    watch->count = count;
}

MPI_Status *requests_watch_any(struct call *call, int count, const MPI_Request *requests,
                               MPI_Status *status)
{
    requests_watch(call, count, requests);
    return call_status(call, status);
}

MPI_Status *requests_watch_all(struct call *call, int count, const MPI_Request *requests,
                               MPI_Status *statuses)
{
    requests_watch(call, count, requests);
    return call->watch.count && statuses == MPI_STATUSES_IGNORE ? call->watch.statuses : statuses;
}

void requests_await(struct call *call, int count, const MPI_Request *requests)
{
    struct awaited common = {0};

    for (int i = 0; call->events && requests && i < count; i++) {
        struct awaited one;

        if (requests[i] == MPI_REQUEST_NULL || abi_request_is_shared(requests[i]))
            continue;
        one = handles_awaited(&self.handles, HANDLE_KEY(requests[i]));
        if (!one.comm || (common.comm && one.peer != common.peer))
            return;
        one.tag = common.comm && one.tag != common.tag ? -1 : one.tag;
        common = one;
    }
    live_peer(&call->thread->live, common.comm, common.peer, common.tag);
}

static bool take_watched(struct call *call, int index, struct pending *pending)
{
    if (index < 0 || index >= call->watch.count || call->watch.requests[index] == MPI_REQUEST_NULL)
        return false;
    call_announce(call);
    return handles_take(&self.handles, HANDLE_KEY(call->watch.requests[index]), call->watch.horizon,
                        pending);
}

void requests_started(struct call *call, const MPI_Request *requests)
{
    for (int i = 0; i < call->watch.count; i++) {
        struct pending pending;

        if (!take_watched(call, i, &pending))
            continue;
        pending.request = request_new_id();
        record_posting(call, &pending.transfer, pending.request);
        /* Open MPI replaces the handle if the last buffered send is still on its way. */
        handles_add(&self.handles, HANDLE_KEY(requests[i]), &pending);
    }
}

void request_done(struct call *call, int index, const MPI_Status *status)
{
    struct pending pending;

    if (!take_watched(call, index, &pending))
        return;
    if (pending.request)
        record_completion(call, &pending, status);
    pending.request = 0;
    if (pending.persistent)
        handles_add(&self.handles, HANDLE_KEY(call->watch.requests[index]), &pending);
}

void requests_done(struct call *call, const int *count, const int *indices,
                   const MPI_Status *statuses)
{
    for (int i = 0; call->watch.count && i < *count; i++) {
        if (abi_error_class(call->result) != MPI_ERR_IN_STATUS ||
            abi_error_class(statuses[i].MPI_ERROR) != MPI_ERR_PENDING)
            request_done(call, indices ? indices[i] : i, &statuses[i]);
    }
}

void requests_all_waited(struct call *call, MPI_Request *requests, const MPI_Status *statuses)
{
    requests_done(call, &call->watch.count, NULL, statuses);
    if (call->result == MPI_SUCCESS && statuses == call->watch.statuses)
        call->result = abi_raise_hidden_error(call->watch.count, requests, statuses);
}

void request_freed(struct call *call)
{
    struct pending pending;

    if (take_watched(call, 0, &pending) && pending.request)
        record_completion(call, &pending, NULL);
}
