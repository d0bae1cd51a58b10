/* Turns the tables of calls into the checker's wrappers, which stand in front of the tracer's. */
#include "agent/agent.h"
#include "agent/back-end.h"
#include "agent/check/calls.h"
#include "agent/check/checker.h"
#include "agent/mpi/each.h"

#define AS_TEXTS(type, name)                                                                       \
    {                                                                                              \
#type, #name                                                                               \
    }
#define AS_TEXTS_NONE                                                                              \
    {                                                                                              \
        NULL                                                                                       \
    }
#define AS_NUMBER(type, name) (intptr_t)(name)
#define AS_NUMBER_NONE 0
#define AS_RELOAD(type, name) (name) = (type)(*number++)
#define AS_RELOAD_NONE (void)number

#define WRAPPER(name_, shape_, role, awaits, before, after, ...)                                   \
    static void *next_##name_;                                                                     \
    static int check_##name_(EACH(AS_PARAMETER, __VA_ARGS__))                                      \
    {                                                                                              \
        static struct function this_function = {.name = "MPI_" #name_,                             \
                                                .parameters = {EACH(AS_TEXTS, __VA_ARGS__)},       \
                                                .shape = SHAPE_##shape_,                           \
                                                .polls = SHAPE_##shape_ == SHAPE_POLL};            \
        __typeof__(&check_##name_) next = next_##name_;                                            \
        intptr_t numbers[] = {0, EACH(AS_NUMBER, __VA_ARGS__)};                                    \
        const intptr_t *number = numbers + 1;                                                      \
        AUTO(checker_unwind) struct checked call;                                                  \
                                                                                                   \
        checker_before(&call, &this_function, numbers + 1, __builtin_return_address(0));           \
        EACH(AS_RELOAD, __VA_ARGS__);                                                              \
        return checker_after(&call, next(EACH(AS_ARGUMENT, __VA_ARGS__)));                         \
    }                                                                                              \
    _Static_assert(                                                                                \
        __builtin_types_compatible_p(__typeof__(check_##name_), __typeof__(PMPI_##name_)),         \
        "the row of MPI_" #name_ " differs from mpi.h");

/* NOLINTNEXTLINE(performance-no-int-to-ptr): the numbers were made from these very types */
CHECKED_CALLS(WRAPPER)

/* Each argument of these fits a register or a slot of the stack, and none has more than 13. */
#define WORDS                                                                                      \
    (intptr_t, a), (intptr_t, b), (intptr_t, c), (intptr_t, d), (intptr_t, e), (intptr_t, f),      \
        (intptr_t, g), (intptr_t, h), (intptr_t, i), (intptr_t, j), (intptr_t, k), (intptr_t, l),  \
        (intptr_t, m)

#define NOTICER(name, ...)                                                                         \
    static void *next_##name;                                                                      \
    static int check_##name(EACH(AS_PARAMETER, WORDS))                                             \
    {                                                                                              \
        __typeof__(&check_##name) next = next_##name;                                              \
                                                                                                   \
        checker_go_blind();                                                                        \
        return next(EACH(AS_ARGUMENT, WORDS));                                                     \
    }

NOTICED_CALLS(NOTICER)

EXPORT const struct wrapped_call *rankmon_back_end_calls(size_t *count)
{
#define WRAPPED(name, ...) {"PMPI_" #name, check_##name, &next_##name},
    static const struct wrapped_call calls[] = {CHECKED_CALLS(WRAPPED) NOTICED_CALLS(WRAPPED)};

    *count = COUNT_OF(calls);
    return calls;
}
