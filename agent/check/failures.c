/* Reports failed calls, also those after which the library ends the job. */
#include "agent/check/failures.h"

#include "agent/check/checker.h"
#include "base/text.h"

#include <stdarg.h>

static struct {
    MPI_Errhandler for_comms;
    MPI_Errhandler for_windows;
} self;

static bool is_refusal(int class)
{
    static const int refusals[] = {MPI_ERR_BUFFER, MPI_ERR_COUNT,  MPI_ERR_TYPE, MPI_ERR_TAG,
                                   MPI_ERR_COMM,   MPI_ERR_RANK,   MPI_ERR_ROOT, MPI_ERR_OP,
                                   MPI_ERR_ARG,    MPI_ERR_REQUEST};

    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (class == refusals[i])
            return true;
    }
    return false;
}

void failure_report(struct checked *call, int code, bool fatal)
{
    int class = abi_error_class(code), length;
    bool no_room = class == MPI_ERR_BUFFER && call->message.buffered;
    char text[MPI_MAX_ERROR_STRING] = "";

    if (call->reported)
        return;
    call->reported = true;
    if (PMPI_Error_string(class, text, &length) != MPI_SUCCESS || !*text)
        snprintf(text, sizeof(text), "error %d", code);
    check_error(no_room ? CHECK_INSUFFICIENT_BUFFER : CHECK_CALL_FAILED, fatal, call_note(call),
                NULL, "%s failed: %s", call->function->name, text);
    for (int64_t i = call->first_operation; is_refusal(class) && i <= call->last_operation; i++)
        JOURNAL_RECORD(CHECK_OUTCOME, i, CHECK_VOID);
}

/* Gives false for an error of the checker's own asking, which the program's call will meet again.
 */
static bool note_fatal(int code, const char *name)
{
    AUTO(checker_leave) bool entered = checker_enter();
    struct function unwrapped = {.name = name ? name : "an MPI call"};
    struct checked stranger = {
        .function = &unwrapped, .caller = __builtin_return_address(0), .first_operation = 1};

    if (entered)
        failure_report(checker_current() ? checker_current() : &stranger, code, true);
    return entered;
}

/* NOLINTBEGIN(readability-non-const-parameter): MPI gives these their types */
static void on_comm_error(MPI_Comm *comm, int *code, ...)
{
    const char *name;
    va_list more;

    va_start(more, code);
    name = abi_failed_function(more);
    va_end(more);
    if (!note_fatal(*code, name))
        return;
    checker_stand_aside();
    abi_fail_fatally(comm, code, name);
}

static void on_window_error(MPI_Win *window, int *code, ...)
{
    if (!note_fatal(*code, NULL))
        return;
    checker_stand_aside();
    PMPI_Win_set_errhandler(*window, MPI_ERRORS_ARE_FATAL);
    PMPI_Win_call_errhandler(*window, *code);
}
/* NOLINTEND(readability-non-const-parameter) */

void failures_begin(void)
{
    const MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_SELF};

    PMPI_Comm_create_errhandler(on_comm_error, &self.for_comms);
    PMPI_Win_create_errhandler(on_window_error, &self.for_windows);
    for (size_t i = 0; i < COUNT_OF(comms); i++)
        PMPI_Comm_set_errhandler(comms[i], self.for_comms);
}

void failures_guard_new(const struct checked *call)
{
    if (HAS(call, MADE) && text_after(call->function->name, "MPI_Win_"))
        PMPI_Win_set_errhandler(*ARG(call, MPI_Win *, MADE), self.for_windows);
}

static MPI_Errhandler stand_in_for(const struct checked *call)
{
    return HAS(call, COMM) ? self.for_comms : self.for_windows;
}

static void set_handler(const struct checked *call, MPI_Errhandler handler)
{
    if (HAS(call, COMM))
        PMPI_Comm_set_errhandler(ARG(call, MPI_Comm, COMM), handler);
    else
        PMPI_Win_set_errhandler(ARG(call, MPI_Win, WINDOW), handler);
}

static void after_set(struct checked *call)
{
    if (call->result == MPI_SUCCESS && ARG(call, MPI_Errhandler, HANDLER) == MPI_ERRORS_ARE_FATAL)
        set_handler(call, stand_in_for(call));
}

/* The program will free what it gets, so that must be a reference that MPI has counted. */
static void after_get(struct checked *call)
{
    MPI_Errhandler *handler = ARG(call, MPI_Errhandler *, HANDLER);

    if (call->result != MPI_SUCCESS || *handler != stand_in_for(call))
        return;
    PMPI_Errhandler_free(handler);
    set_handler(call, MPI_ERRORS_ARE_FATAL);
    if (HAS(call, COMM))
        PMPI_Comm_get_errhandler(ARG(call, MPI_Comm, COMM), handler);
    else
        PMPI_Win_get_errhandler(ARG(call, MPI_Win, WINDOW), handler);
    set_handler(call, stand_in_for(call));
}

const struct rules *failure_rules(struct function *function)
{
    static const struct rules setting = {.after = after_set, .local = true};
    static const struct rules getting = {.after = after_get, .local = true};

    if (!function->places[ARG_HANDLER])
        return NULL;
    return strstr(function->name, "_set_") ? &setting : &getting;
}
