/* Starts and ends checking, and gives each call to its rules. */
#include "agent/check/checker.h"

#include "agent/check/collectives.h"
#include "agent/check/comms.h"
#include "agent/check/completions.h"
#include "agent/check/failures.h"
#include "agent/check/memory.h"
#include "agent/check/messages.h"
#include "agent/check/pulse.h"
#include "agent/check/requests.h"
#include "agent/check/sites.h"
#include "agent/check/types.h"
#include "agent/jumps.h"
#include "base/text.h"

static struct {
    pthread_mutex_t lock;
    bool on;
    bool finalized;
} self = {.lock = PTHREAD_MUTEX_INITIALIZER};

static FAST_THREAD_LOCAL bool inside;
static FAST_THREAD_LOCAL struct checked *current;

bool checker_enter(void)
{
    if (inside)
        return false;
    inside = true;
    rank_lock(&self.lock);
    return true;
}

void checker_leave(const bool *entered)
{
    if (!*entered)
        return;
    rank_unlock(&self.lock);
    inside = false;
}

struct checked *checker_current(void)
{
    return current;
}

void checker_stand_aside(void)
{
    inside = true;
}

void checker_go_blind(void)
{
    AUTO(checker_leave) bool entered = self.on && rank_state.counting && checker_enter();

    if (entered) {
        journal_flag(CHECK_BLIND);
        activity_add(&activity.progress, 1);
    }
}

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the oldest of them last. */
static int on_finalizing(MPI_Comm comm UNUSED, int key UNUSED, void *value UNUSED,
                         void *data UNUSED)
{
    KEEP_ERRNO;
    AUTO(checker_leave) bool entered = current && checker_enter();

    if (!entered)
        return MPI_SUCCESS;
    requests_report_leaks();
    call_note(current);
    journal_begin(CHECK_FINALIZING);
    note_put(&current->note);
    journal_commit();
    return MPI_SUCCESS;
}

/*
 * A call that a switch of contexts has left is only forgotten: its frame may be gone, or it may yet
 * return. The statuses stay, in case the jump is misjudged and the library still has them.
 */
static void on_jump(const void *target)
{
    while (current && !inside && rank_state.counting && jump_leaves(target, current)) {
        if (!site_is_on_stack(&current->caller)) {
            current = NULL;
            return;
        }
        current->own_statuses = false;
        checker_after(current, MPI_ERR_OTHER);
    }
}

static void begin(void)
{
    KEEP_ERRNO;
    AUTO(checker_leave) UNUSED bool entered = checker_enter();
    const char *setting = secure_getenv(CHECK_VARIABLE);
    struct check_header *header;
    int64_t checks;
    int rank, size, key;

    if (!rank_state.recording || !setting || text_to_integer(setting, 0, UINT32_MAX, &checks) < 0)
        return;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    header = journal_open((uint32_t)checks, rank_state.threaded);
    if (!header)
        return;
    if (!pulse_start(header, rank, size)) {
        journal_flag(CHECK_CUT);
        return;
    }
    comms_begin(rank, size);
    failures_begin();
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalizing, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
    jump_watcher = on_jump;
    self.on = true;
}

static void after_finalize(struct checked *call)
{
    if (call->result != MPI_SUCCESS)
        return;
    types_report_leaks();
    pulse_stop();
    self.finalized = true;
}

static void before_abort(struct checked *call)
{
    /* It is the program's error handler that gives up. */
    if (call->outer && !function_is(call->outer->function, "Finalize"))
        check_error(CHECK_CALL_FAILED, true, call_note(call->outer), NULL,
                    "%s failed, and its error handler called MPI_Abort",
                    call->outer->function->name);
}

static void before_other(struct checked *call)
{
    if (HAS(call, FILE) && HAS(call, COUNT)) {
        const struct type *type = type_describe(ARG(call, MPI_Datatype, TYPE));
        bool fills = strstr(call->function->name, "read");

        if (memory_matters(call, false))
            type_add_buffer(fills ? &call->memory.writes : &call->memory.reads, type,
                            call_argument(call, ARG_BUFFER), ARG(call, int, COUNT));
        memory_check(&call->memory, call_note(call));
    }
    if (!call->function->polls)
        request_other_before(call);
}

static void after_other(struct checked *call)
{
    if (call->result == MPI_SUCCESS && HAS(call, REQUEST))
        request_made(call, false);
    if (call->result == MPI_SUCCESS && call->function->polls && *ARG(call, int *, FLAG))
        call_note(call);
}

static void before_comm_free(struct checked *call)
{
    request_other_before(call);
    if (!ARG(call, MPI_Comm *, COMM))
        return;
    call->freed = *ARG(call, MPI_Comm *, COMM);
    call->freed_id = comm_find(call->freed).id;
}

/* Its attributes' callbacks could still use it. By now another thread may have the handle. */
static void after_comm_free(struct checked *call)
{
    if (call->result == MPI_SUCCESS && call->freed_id &&
        comm_find(call->freed).id == call->freed_id)
        comm_drop(call->freed);
}

static const struct rules local_rules = {.local = true};

static const struct rules *rules_of(struct function *function)
{
    static const struct {
        const char *name;
        struct rules rules;
    } special[] = {
        {"Finalize", {.after = after_finalize}},
        {"Abort", {.before = before_abort}},
        {"Comm_free", {.before = before_comm_free, .after = after_comm_free}},
        {"Comm_disconnect", {.before = before_comm_free, .after = after_comm_free}},
        {"Grequest_start", {.after = after_other, .local = true}},
    };
    static const struct rules *(*const modules[])(struct function *) = {
        failure_rules,    type_rules,    request_rules,
        completion_rules, message_rules, collective_rules};
    static const struct rules other = {.before = before_other, .after = after_other};

    function_prepare(function);
    for (size_t i = 0; i < COUNT_OF(special); i++) {
        if (function_is(function, special[i].name))
            return &special[i].rules;
    }
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        const struct rules *rules = modules[i](function);

        if (rules)
            return rules;
    }
    return function->shape >= SHAPE_LOCAL ? &local_rules : &other;
}

/* A callback's last call may be a jump, which then seems to come from MPI. */
static bool is_internal(const struct checked *outer, const void *caller)
{
    enum site_owner owner = site_owner(caller);

    return owner == OWNER_AGENT ||
           (owner == OWNER_MPI && !function_is(outer->function, "Finalize") &&
            !function_is(outer->function, "Comm_free"));
}

static void enter_call(struct checked *call, struct function *function)
{
    KEEP_ERRNO;
    AUTO(checker_leave) UNUSED bool entered = checker_enter();

    if (!function->rules)
        function->rules = rules_of(function);
    /* MPI reuses the handle, whoever frees it. */
    if (function->shape == SHAPE_TYPE_FREE && call->arguments[0])
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the number was made from this type */
        type_forget(*(MPI_Datatype *)call->arguments[0]);
    /* After a setcontext() out of a call, this one lies where that one did, or above it. */
    if ((uintptr_t)current <= (uintptr_t)call)
        current = NULL;
    if (current && is_internal(current, call->caller))
        return;
    call->function = function;
    call->first_operation = 1;
    if (self.finalized) {
        check_error(CHECK_CALL_FAILED, true, call_note(call), NULL,
                    "%s was called after MPI_Finalize", function->name);
        call->function = NULL;
        return;
    }
    call->outer = current;
    current = call;
    if (function->rules->before)
        function->rules->before(call);
    if (call->waits)
        activity_add(&activity.blocked, 1);
    if (!function->rules->local && !function->polls)
        activity_add(&activity.progress, 1);
}

void checker_before(struct checked *call, struct function *function, intptr_t *arguments,
                    const void *caller)
{
    memset(call, 0, offsetof(struct checked, note));
    call->arguments = arguments;
    call->caller = caller;
    call->starts = function->shape == SHAPE_INIT && !self.on && !rank_is_ours();
    /* A forked child has its parent's file mapped, and must leave it alone. */
    if (self.on && !inside && (rank_state.counting || (self.finalized && rank_is_ours())))
        enter_call(call, function);
}

/* A poll that found something has its note by now. */
static void count_return(struct checked *call)
{
    if (call->waits) {
        JOURNAL_RECORD(CHECK_RETURN, call->note.thread, (int64_t)rank_ticks());
        activity_add(&activity.blocked, -1);
    }
    if (call->waits || (call->function->polls && call->noted)) {
        activity_add(&activity.progress, 1);
    } else if (call->function->polls) {
        activity_add(&activity.polls, 1);
        if (!atomic_load_explicit(&activity.poll_wanted, memory_order_relaxed))
            return;
        activity.poll_wanted = false;
        call_note(call);
        journal_begin(CHECK_POLLING);
        note_put(&call->note);
        journal_commit();
    }
}

static void leave_call(struct checked *call)
{
    KEEP_ERRNO;
    AUTO(checker_leave) UNUSED bool entered = checker_enter();

    if (call->result != MPI_SUCCESS)
        failure_report(call, call->result, false);
    else
        failures_guard_new(call);
    if (call->function->rules->after)
        call->function->rules->after(call);
    count_return(call);
    if (call->memory.reads.spans.items || call->memory.writes.spans.items)
        memory_free(&call->memory);
    if (call->own_statuses && call->statuses != &call->status)
        free(call->statuses);
    /* The calls of coroutines end in any order, and then the outer one may be over. */
    current = current == call ? call->outer : NULL;
    call->function = NULL;
}

int checker_after(struct checked *call, int result)
{
    if (call->starts && result == MPI_SUCCESS)
        begin();
    if (!call->function)
        return result;
    call->result = result;
    if (call->function->rules->returned)
        call->function->rules->returned(call);
    leave_call(call);
    return call->result;
}

void checker_unwind(struct checked *call)
{
    if (call->function)
        checker_after(call, MPI_ERR_OTHER);
}
