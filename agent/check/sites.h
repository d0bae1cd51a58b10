/* Places in the code, numbered for the check file. Everything here needs the checker's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum site_owner {
    OWNER_PROGRAM,
    OWNER_BINDING, /* MPI's, for another language */
    OWNER_MPI,
    OWNER_AGENT,
};

/* Whose code has this return address. */
enum site_owner site_owner(const void *caller);

/* These may write a record, and give 0 if the place is unknown. */
uint32_t site_of_function(const void *address);

/* The program's own call, which for Fortran or C++ lies further up the stack than `caller`. */
uint32_t site_of_call(const void *caller);

/*
 * Whether the thread is inside the function that keeps its own return address in the variable at
 * `caller`, which is not read if it lies in none of the thread's frames. This needs no lock.
 */
bool site_is_on_stack(const void *const *caller);
