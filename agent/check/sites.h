/* Places in the code, numbered for the check file. Everything here needs the checker's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether code at this address is MPI's or rankmon's, and not a binding's or the program's. */
bool site_is_internal(const void *address);

/* These may write a record, and give 0 if the place is unknown. */
uint32_t site_of_function(const void *address);

/* The program's own call, which for Fortran or C++ lies further up the stack than `caller`. */
uint32_t site_of_call(const void *caller);
