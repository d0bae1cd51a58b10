/* Records sends, receives and probes before the library sees them. */
#include "agent/check/messages.h"

#include "agent/check/comms.h"
#include "agent/check/memory.h"
#include "agent/check/requests.h"
#include "agent/check/types.h"
#include "base/map.h"

#include <string.h>

enum {
    BUFFERED = 1,
    PERSISTENT = 2,
};

static struct {
    int64_t attached;  /* bytes for buffered sends */
    struct map probed; /* from a message's handle to the number of its operation */
} self;

struct side {
    intptr_t start;
    int count;
    const struct type *type;
};

/* A function has either the side's own three arguments, or a plain buffer. */
static struct side side_of(const struct checked *call, enum meaning first)
{
    if (!call->function->places[first])
        first = ARG_BUFFER;
    return (struct side){call_argument(call, first), ARG_AT(call, int, first + 1),
                         type_describe(ARG_AT(call, MPI_Datatype, first + 2))};
}

/* One that MPI is going to refuse has no communicator. */
static struct message message_of(const struct checked *call, enum check_step step,
                                 const struct side *side)
{
    struct comm comm = comm_find(ARG(call, MPI_Comm, COMM));
    bool sends = step == CHECK_SEND;
    struct message message = {
        .step = step,
        .peer = check_rank(sends ? ARG(call, int, DESTINATION) : ARG(call, int, SOURCE)),
        .tag = sends ? ARG(call, int, TAG) : check_tag(ARG(call, int, WANTED_TAG)),
        .count = side ? side->count : 0,
        .type = side && side->type ? side->type->id : 0,
    };

    if (((message.peer >= 0 && message.peer < comm.peers) ||
         (!sends && message.peer == CHECK_ANY)) &&
        (message.tag >= 0 || message.tag == CHECK_ANY) && message.count >= 0 &&
        (message.type || message.count == 0))
        message.comm = comm.id;
    return message;
}

bool message_is_wildcard(const struct message *message)
{
    return message->comm && (message->peer == CHECK_ANY || message->tag == CHECK_ANY);
}

int64_t message_put(struct checked *call, const struct message *message)
{
    int64_t operation = message->comm ? call_start_step(call, message->step, message->comm) : 0;

    if (operation)
        JOURNAL_PUT(message->peer, message->tag, message->count, message->type);
    if (operation && message->step == CHECK_SEND)
        JOURNAL_PUT(message->buffered, message->buffered ? self.attached : 0);
    return operation;
}

void message_check_room(const struct message *message, const struct note *note)
{
    /* MPI 4 has another way to attach a buffer. */
    if (message->buffered > self.attached && !journal_has_flag(CHECK_BLIND))
        check_error(CHECK_INSUFFICIENT_BUFFER, false, note, NULL,
                    "%s needs %" PRId64 " bytes with its overhead, and %" PRId64 " are attached",
                    note->function->name, message->buffered, self.attached);
}

void message_matched(int64_t operation, const MPI_Status *status)
{
    if (status && status->MPI_SOURCE >= 0 && status->MPI_TAG >= 0)
        JOURNAL_RECORD(CHECK_OUTCOME, operation, CHECK_MATCHED, status->MPI_SOURCE,
                       status->MPI_TAG);
}

static void before_transfer(struct checked *call)
{
    bool sends = HAS(call, DESTINATION), receives = HAS(call, SOURCE);
    bool matters = memory_matters(call, sends && receives);
    struct message out = {0}, in = {0};
    int64_t sent, received;

    if (sends) {
        struct side side = side_of(call, ARG_FROM);

        out = message_of(call, CHECK_SEND, &side);
        if (out.comm && call->function->variant & BUFFERED)
            out.buffered = (side.type ? side.count * side.type->size : 0) + MPI_BSEND_OVERHEAD;
        if (matters && out.peer != CHECK_NULL && HAS(call, FROM))
            type_add_buffer(&call->memory.reads, side.type, side.start, side.count);
    }
    if (receives) {
        struct side side = side_of(call, ARG_TO);

        in = message_of(call, CHECK_RECEIVE, &side);
        if (matters && in.peer != CHECK_NULL)
            type_add_buffer(&call->memory.writes, side.type, side.start, side.count);
    }
    call->message = receives ? in : out;
    call_note(call);
    if (call->function->variant & PERSISTENT)
        return;
    message_check_room(&out, &call->note);
    memory_check(&call->memory, &call->note);
    if (!HAS(call, REQUEST) && message_is_wildcard(&in))
        call_statuses(call, 1);
    call_record(call);
    sent = message_put(call, &out);
    received = message_put(call, &in);
    if (!HAS(call, REQUEST)) {
        call_wait_step(call, CHECK_WAIT_ALL);
        JOURNAL_PUT(out.buffered ? 0 : sent, received);
    }
    journal_commit();
}

static void after_transfer(struct checked *call)
{
    if (HAS(call, REQUEST) && call->result == MPI_SUCCESS)
        request_made(call, call->function->variant & PERSISTENT);
    else if (call->statuses && call_took_effect(call))
        message_matched(call->last_operation, call->statuses);
}

/* A matched probe takes its message as a receive does, and the later call says into what. */
static void record_probe(struct checked *call)
{
    int64_t operation;

    call_record(call);
    operation = message_put(call, &call->message);
    if (!call->function->polls) {
        call_wait_step(call, CHECK_WAIT_ALL);
        JOURNAL_PUT(operation);
    }
    journal_commit();
}

static void before_probe(struct checked *call)
{
    call->message = message_of(call, HAS(call, MESSAGE) ? CHECK_RECEIVE : CHECK_PROBE, NULL);
    if (message_is_wildcard(&call->message))
        call_statuses(call, 1);
    if (!call->function->polls)
        record_probe(call);
}

static void after_probe(struct checked *call)
{
    int64_t *operation;
    uint64_t key;

    if (call->result != MPI_SUCCESS || (call->function->polls && !*ARG(call, int *, FLAG)))
        return;
    if (call->function->polls)
        record_probe(call);
    if (!call->message.comm)
        return;
    message_matched(call->last_operation, call->statuses);
    if (call->function->polls)
        JOURNAL_RECORD(CHECK_DONE, call->last_operation);
    operation = HAS(call, MESSAGE) ? malloc(sizeof(*operation)) : NULL;
    if (!operation)
        return;
    *operation = call->last_operation;
    key = HANDLE_KEY(*ARG(call, MPI_Message *, MESSAGE));
    free(map_remove(&self.probed, key));
    if (map_put(&self.probed, key, operation) < 0)
        free(operation);
}

static void before_matched_receive(struct checked *call)
{
    const MPI_Message *handle = ARG(call, MPI_Message *, MESSAGE);
    AUTO_FREE int64_t *operation = handle ? map_remove(&self.probed, HANDLE_KEY(*handle)) : NULL;
    struct side side = side_of(call, ARG_BUFFER);

    call_note(call);
    if (!operation || !side.type || side.count < 0)
        return;
    if (memory_matters(call, false))
        type_add_buffer(&call->memory.writes, side.type, side.start, side.count);
    memory_check(&call->memory, &call->note);
    journal_begin(CHECK_OUTCOME);
    JOURNAL_PUT(*operation, CHECK_FILLED, side.count, side.type->id);
    note_put(&call->note);
    journal_commit();
}

static void after_buffer_change(struct checked *call)
{
    if (call->result == MPI_SUCCESS)
        self.attached = function_is(call->function, "Buffer_attach") ? ARG(call, int, SIZE) : 0;
}

const struct rules *message_rules(struct function *function)
{
    static const struct rules transfer = {.before = before_transfer, .after = after_transfer};
    static const struct rules probe = {.before = before_probe, .after = after_probe};
    static const struct rules matched = {.before = before_matched_receive, .after = after_transfer};
    static const struct rules buffer = {.before = request_other_before,
                                        .after = after_buffer_change};

    if (strstr(function->name, "MPI_Buffer_"))
        return &buffer;
    if (strcasestr(function->name, "probe"))
        return &probe;
    if (function->places[ARG_MESSAGE])
        return &matched;
    if (!function->places[ARG_DESTINATION] && !function->places[ARG_SOURCE])
        return NULL;
    function->variant = (strcasestr(function->name, "bsend") ? BUFFERED : 0) |
                        (strstr(function->name, "_init") ? PERSISTENT : 0);
    return &transfer;
}
