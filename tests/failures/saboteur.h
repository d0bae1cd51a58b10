/*
 * Makes calls of the C library fail, for the whole program and its libraries, and keeps account of
 * what they allocate and what they have synced. It serves one thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum call_kind {
    CALLS_NONE,
    CALLS_ALLOCATION,     /* anyone's */
    CALLS_OWN_ALLOCATION, /* rankmon's, and the C library's */
    CALLS_WRITE,          /* whatever needs room on a disk */
    CALLS_SYNC,
};

struct plan {
    enum call_kind calls;
    bool lasting; /* all from the nth on fail, as on a full disk */
    size_t nth;   /* from 1; with 0 none does */
};

/* Starts to keep account. Calls are counted, and fail, only while it is armed. */
void saboteur_begin(const struct plan *plan);
void saboteur_arm(void);
void saboteur_disarm(void);
size_t saboteur_count(void);
bool saboteur_has_struck(void);
/* Gives the depth of the stack of the first call that failed, or of all in a row. */
int saboteur_stack(void *const **stack, bool of_all);

/* Whether one of them was made within the library that has this function. */
bool saboteur_struck_within(const void *function);

/* The blocks that were allocated since the beginning, and not freed. */
size_t saboteur_leaks(void);

/* Copies a folder as a loss of power would leave it: each file as it was at its last sync. */
void saboteur_cut_power(const char *folder, const char *copy);
/* Closes the descriptors that it kept for that. */
void saboteur_forget_files(void);

/* For the files that stand in for the calls. */
const struct plan *saboteur_plan(void); /* NULL before the beginning, and during its own work */
bool saboteur_strikes(enum call_kind calls);
bool saboteur_pause(void); /* gives what saboteur_resume() takes */
void saboteur_resume(const bool *former);
