/* Turns the table of calls into the back end's wrappers. */
#include "agent/back-end.h"
#include "agent/ending.h"
#include "agent/jumps.h"
#include "agent/mpi/collectives.h"
#include "agent/mpi/each.h"
#include "agent/mpi/files.h"
#include "agent/mpi/messages.h"
#include "agent/mpi/requests.h"
#include "agent/mpi/windows.h"
#include "agent/regions.h"

static void *next_functions[CALL_COUNT];
static void *next_pcontrol;

static void name_calls(void)
{
    static const struct region_row regions[] = {
#define REGION(name, shape, role, ...) {"MPI_" #name, LOG_ROLE_##role},
        AGENT_CALLS(REGION)};

    regions_define_mpi(regions, CALL_COUNT);
    for (uint32_t i = 0; i < CALL_COUNT; i++)
        live_name_call(i, regions[i].name);
}

/* A log needs the rank, which is not known until MPI_Init has returned: it is recorded then. */
static void initialized(enum call_id id, const struct log_anchor *entered)
{
    KEEP_ERRNO;
    struct call call;
    int level;
    int rank;
    int size;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    PMPI_Query_thread(&level);
    comms_start(rank);
    if (!rank_start(entered, rank, size, level == MPI_THREAD_MULTIPLE))
        return;
    name_calls();
    if (!call_begin(&call, id))
        return;
    call_enter(&call, id, entered->ticks);
    if (call.events)
        call_announce(&call);
    call_return(&call, MPI_SUCCESS);
    call_end(&call, id);
}

/* An error handler may throw a C++ exception through the wrapper. */
static __attribute__((noinline, cold)) void end_by_exception(const void *frame)
{
    if (thread_current && thread_current->forwarded.frame == frame)
        jump_end_call(thread_current);
}

ALWAYS_INLINE void unwind(const void *const *unfinished)
{
    if (*unfinished)
        end_by_exception(*unfinished);
}

ALWAYS_INLINE void release(struct call *const *call)
{
    if (RARELY((*call)->watch.allocated))
        free((*call)->watch.allocated);
}

/* The shapes of wrapper. `forward` is the call to the library. */

#define TIMED(id, is_poll, awaits, before, forward, after)                                         \
    struct call this_call;                                                                         \
    struct call *const call = &this_call;                                                          \
    MPI_Status spare; /* its address also stands for this stack frame */                           \
                                                                                                   \
    if (!call_begin(call, id))                                                                     \
        return forward;                                                                            \
    AUTO(release) UNUSED struct call *const begun = call;                                          \
                                                                                                   \
    call->status = &spare;                                                                         \
    call_enter(call, id, rank_ticks());                                                            \
    (awaits);                                                                                      \
    if (MOSTLY(call->events)) {                                                                    \
        if (!(is_poll))                                                                            \
            call_announce(call);                                                                   \
        (before);                                                                                  \
    }                                                                                              \
    call_forward(call, id, is_poll, &spare);                                                       \
    AUTO(unwind) const void *unfinished = &spare;                                                  \
    int result = forward;                                                                          \
                                                                                                   \
    call->result = result; /* which `after` may amend */                                           \
    if (call_resume(call, TAKE(unfinished))) {                                                     \
        if (call_return(call, result) && MOSTLY(call->events))                                     \
            (after);                                                                               \
        call_end(call, id);                                                                        \
    }

#define SHAPE_CALL(id, ...)                                                                        \
    TIMED(id, false, __VA_ARGS__);                                                                 \
    return call->result

/* It does not block, so its record can wait until it is known to have found something. */
#define SHAPE_POLL(id, ...)                                                                        \
    TIMED(id, true, __VA_ARGS__);                                                                  \
    return call->result

#define SHAPE_INIT(id, awaits, before, forward, after)                                             \
    if (rank_is_ours())                                                                            \
        return forward;                                                                            \
    struct log_anchor entered = rank_prepare();                                                    \
    int result = forward;                                                                          \
                                                                                                   \
    if (result == MPI_SUCCESS && !rank_is_ours())                                                  \
        initialized(id, &entered);                                                                 \
    return result

#define SHAPE_FINALIZE(id, ...)                                                                    \
    TIMED(id, false, __VA_ARGS__);                                                                 \
    rank_finalized();                                                                              \
    return call->result

/* It ends in _exit(), and may come from an error handler, inside another call. */
#define SHAPE_ABORT(id, ...)                                                                       \
    ending_abort(code);                                                                            \
    rank_checkpoint();                                                                             \
    SHAPE_CALL(id, __VA_ARGS__)

#define WRAPPER(name, shape, role, awaits, before, after, ...)                                     \
    static int wrap_##name(EACH(AS_PARAMETER, __VA_ARGS__))                                        \
    {                                                                                              \
        __typeof__(&wrap_##name) next = next_functions[CALL_##name];                               \
        SHAPE_##shape(CALL_##name, awaits, before, next(EACH(AS_ARGUMENT, __VA_ARGS__)), after);   \
    }                                                                                              \
    _Static_assert(__builtin_types_compatible_p(__typeof__(wrap_##name), __typeof__(PMPI_##name)), \
                   "the row of MPI_" #name " differs from mpi.h");

AGENT_CALLS(WRAPPER)

/* It is addressed to the agent, and is no region. MPI itself ignores the further arguments. */
static int wrap_pcontrol(int level, ...)
{
    __typeof__(&wrap_pcontrol) next = next_pcontrol;

    if (level == 0 || level == 1)
        rank_pause(level == 0);
    return next(level);
}

EXPORT const struct wrapped_call *rankmon_back_end_calls(size_t *count)
{
#define WRAPPED(name, ...) {"PMPI_" #name, wrap_##name, &next_functions[CALL_##name]},
    static const struct wrapped_call calls[] = {{"PMPI_Pcontrol", wrap_pcontrol, &next_pcontrol},
                                                AGENT_CALLS(WRAPPED)};

    *count = COUNT_OF(calls);
    return calls;
}
