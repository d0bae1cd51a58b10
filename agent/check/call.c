/* Reads a function's parameters, and writes what is known of a call. */
#include "agent/check/call.h"

#include "agent/check/collectives.h"
#include "agent/check/comms.h"
#include "agent/check/sites.h"
#include "agent/check/types.h"
#include "agent/rank.h"
#include "base/map.h"
#include "base/text.h"

#include <stdarg.h>
#include <strings.h>

static struct {
    uint32_t last_function;
    int64_t last_operation;
    struct map reported; /* a set */
} self;

static enum check_shown shown_as(const char *type, enum meaning meaning)
{
    static const struct {
        const char *type;
        enum check_shown shown;
    } types[] = {
        {"int", CHECK_SHOW_NUMBER},           {"MPI_Aint", CHECK_SHOW_NUMBER},
        {"MPI_Offset", CHECK_SHOW_NUMBER},    {"void *", CHECK_SHOW_ADDRESS},
        {"const void *", CHECK_SHOW_ADDRESS}, {"MPI_Datatype", CHECK_SHOW_TYPE},
        {"MPI_Comm", CHECK_SHOW_COMM},        {"MPI_Op", CHECK_SHOW_REDUCTION},
    };

    if (meaning == ARG_DESTINATION || meaning == ARG_SOURCE || meaning == ARG_ROOT)
        return CHECK_SHOW_RANK;
    if (meaning == ARG_WANTED_TAG)
        return CHECK_SHOW_TAG;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (text_equal(type, types[i].type))
            return types[i].shown;
    }
    return CHECK_SHOW_NOT;
}

void function_prepare(struct function *function)
{
#define MEANING_NAME(name) #name,
    static const char *const names[] = {MEANINGS(MEANING_NAME)};

    for (uint8_t i = 0; i < CHECK_ARGUMENTS_MAX && function->parameters[i][0]; i++) {
        enum meaning meaning = 0;

        while (meaning < MEANING_COUNT &&
               strcasecmp(names[meaning], function->parameters[i][1]) != 0)
            meaning++;
        function->count = i + 1;
        if (meaning < MEANING_COUNT)
            function->places[meaning] = function->count;
        function->shown[i] = (uint8_t)shown_as(function->parameters[i][0], meaning);
    }
}

bool function_is(const struct function *function, const char *name)
{
    return text_equal(function->name + strlen("MPI_"), name);
}

uint32_t function_id(struct function *function)
{
    struct buf *record;

    if (function->id)
        return function->id;
    record = journal_begin(CHECK_FUNCTION);
    buf_put_text(record, function->name);
    for (size_t i = 0; i < function->count; i++) {
        if (function->shown[i] == CHECK_SHOW_NOT)
            continue;
        JOURNAL_PUT(function->shown[i]);
        buf_put_text(
            record, i + 1 == function->places[ARG_WANTED_TAG] ? "tag" : function->parameters[i][1]);
    }
    journal_commit();
    function->id = ++self.last_function;
    return function->id;
}

int64_t check_rank(int rank)
{
    if (rank == MPI_ANY_SOURCE)
        return CHECK_ANY;
    if (rank == MPI_PROC_NULL)
        return CHECK_NULL;
    return rank == MPI_ROOT ? CHECK_IS_ROOT : rank;
}

int64_t check_tag(int tag)
{
    return tag == MPI_ANY_TAG ? CHECK_ANY : tag;
}

static uint32_t check_thread(void)
{
    static FAST_THREAD_LOCAL uint32_t thread;

    if (!thread)
        thread = journal_new_thread();
    return thread;
}

/* An argument that the call ignores may be anything, so MPI is not asked about these. */
/* NOLINTBEGIN(performance-no-int-to-ptr): the numbers were made from these very types */
static int64_t shown_value(enum check_shown shown, intptr_t value)
{
    switch (shown) {
    case CHECK_SHOW_RANK:
        return check_rank((int)value);
    case CHECK_SHOW_TAG:
        return check_tag((int)value);
    case CHECK_SHOW_ADDRESS:
        return (void *)value == MPI_IN_PLACE ? CHECK_IN_PLACE : value;
    case CHECK_SHOW_TYPE:
        return (MPI_Datatype)value == MPI_DATATYPE_NULL ? CHECK_NULL : type_id((MPI_Datatype)value);
    case CHECK_SHOW_COMM:
        return (MPI_Comm)value == MPI_COMM_NULL ? CHECK_NULL : comm_find((MPI_Comm)value).id;
    case CHECK_SHOW_REDUCTION:
        return (MPI_Op)value == MPI_OP_NULL ? CHECK_NULL : reduction_id((MPI_Op)value);
    default:
        return value;
    }
}
/* NOLINTEND(performance-no-int-to-ptr) */

const struct note *call_note(struct checked *call)
{
    struct function *function = call->function;
    struct note *note = &call->note;

    if (call->noted)
        return note;
    call->noted = true;
    function_id(function);
    note->function = function;
    note->site = site_of_call(call->caller);
    note->thread = check_thread();
    note->ticks = rank_ticks();
    note->count = 0;
    for (size_t i = 0; i < function->count; i++) {
        if (function->shown[i] != CHECK_SHOW_NOT)
            note->arguments[note->count++] = shown_value(function->shown[i], call->arguments[i]);
    }
    return note;
}

void note_put(const struct note *note)
{
    JOURNAL_PUT(note->function->id, note->site, note->thread, (int64_t)note->ticks, note->count);
    journal_put(note->arguments, note->count);
}

void call_record(struct checked *call)
{
    const struct note *note = call_note(call);

    journal_begin(CHECK_CALL);
    note_put(note);
}

int64_t call_start_step(struct checked *call, enum check_step step, uint32_t comm)
{
    if (call->last_operation < call->first_operation)
        call->first_operation = self.last_operation + 1;
    call->last_operation = ++self.last_operation;
    JOURNAL_PUT(step, call->last_operation, comm);
    return call->last_operation;
}

void call_wait_step(struct checked *call, enum check_step step)
{
    call->waits = true;
    JOURNAL_PUT(step);
}

MPI_Status *call_statuses(struct checked *call, size_t count)
{
    enum meaning meaning = HAS(call, STATUS) ? ARG_STATUS : ARG_STATUSES;
    MPI_Status *given = ARG_AT(call, MPI_Status *, meaning);

    if (given != MPI_STATUS_IGNORE) {
        call->statuses = given;
        return given;
    }
    call->statuses = count > 1 ? calloc(count, sizeof(MPI_Status)) : &call->status;
    call->own_statuses = call->statuses;
    if (call->statuses)
        call->arguments[call->function->places[meaning] - 1] = (intptr_t)call->statuses;
    return call->statuses;
}

bool call_took_effect(const struct checked *call)
{
    return call->result == MPI_SUCCESS || abi_error_class(call->result) == MPI_ERR_TRUNCATE ||
           abi_error_class(call->result) == MPI_ERR_IN_STATUS;
}

static uint64_t hash_place(uint64_t hash, const struct note *note)
{
    return note ? hash_number(hash_number(hash, note->function->id), note->site) : hash;
}

void check_error(enum check_signature signature, bool fatal, const struct note *note,
                 const struct note *earlier, const char *format, ...)
{
    uint64_t key = hash_place(hash_place(hash_number(signature, fatal), note), earlier);
    char text[CHECK_TEXT_SIZE];
    struct buf *record;
    va_list arguments;

    /* That it ends the rank is needed all the same, or its end would be taken for another error. */
    if ((!fatal && !journal_wants(signature)) || map_get(&self.reported, key))
        return;
    map_put(&self.reported, key, &self);
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    record = journal_begin(CHECK_ERROR);
    JOURNAL_PUT(signature, fatal);
    buf_put_text(record, text);
    note_put(note);
    if (earlier)
        note_put(earlier);
    journal_commit();
}
