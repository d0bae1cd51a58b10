/* What every part of the agent shares: how it keeps out of its host's way, and leaves a note. */
#pragma once

#include "base/macros.h"

#include <dlfcn.h>

#define EXPORT __attribute__((visibility("default")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define MOSTLY(condition) __builtin_expect(!!(condition), 1)

/* Ends the declaration of what other libraries of the agent use. No host has a name like this. */
#define SHARED(name) __asm__("rankmon_core_" #name) EXPORT

/* It takes a little of the room that the loader keeps for late libraries, and saves a call. */
#define FAST_THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* Opens any function that calls the C library on behalf of a wrapper. */
#define KEEP_ERRNO AUTO(restore_errno) UNUSED const int saved_errno = errno

struct next_function {
    const char *name;
    void *address;
};

static inline void *next_address(struct next_function *next)
{
    void *address = __atomic_load_n(&next->address, __ATOMIC_RELAXED);

    if (RARELY(!address)) {
        address = dlsym(RTLD_NEXT, next->name);
        __atomic_store_n(&next->address, address, __ATOMIC_RELAXED);
    }
    return address;
}

/* The definition of a function that the agent hides with its own. */
#define NEXT(function) NEXT_NAMED(function, #function)
#define NEXT_NAMED(function, name)                                                                 \
    ({                                                                                             \
        static struct next_function next_                                                          \
            __attribute__((used, section("agent_next"), aligned(sizeof(void *)))) = {name, NULL};  \
                                                                                                   \
        (__typeof__(&(function)))next_address(&next_);                                             \
    })

/*
 * Looks up every NEXT of the calling library, as its constructor must. Later, dlsym() could wait
 * for ever: for a dlopen() whose constructors wait for this thread, or in a signal handler.
 */
static inline void next_find_all(void)
{
    extern struct next_function next_first[] __asm__("__start_agent_next")
        __attribute__((visibility("hidden")));
    extern struct next_function next_end[] __asm__("__stop_agent_next")
        __attribute__((visibility("hidden")));
    KEEP_ERRNO;

    for (struct next_function *next = next_first; next < next_end; next++)
        next_address(next);
    dlerror(); /* an older C library lacks some */
}

/*
 * Calls `function` on a stack of the agent's, with signals and cancellation held off, and keeps
 * errno. It is for rare work that needs room: a thread or a signal handler may have only 8 KiB.
 */
void agent_detour(void (*function)(void *), void *data) SHARED(agent_detour);

/* The folder for logs and notes, or NULL if there is to be no trace. */
const char *agent_folder(void) SHARED(agent_folder);

/* Tells `rankmon run` what was not traced. `kind` is a LOG_NOTE_; of a path, the last part is kept.
 */
void agent_note(const char *kind, const char *subject) SHARED(agent_note);
