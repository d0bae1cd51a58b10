/* Datatypes: their signatures for the check file, their layouts, and which were never freed. */
#pragma once

#include "agent/check/call.h"

struct type {
    uint32_t id;
    int64_t size;
    intptr_t extent;
    struct region layout;
};

/* NULL if the handle is not valid. It may write records, and lasts while the lock is held. */
const struct type *type_describe(MPI_Datatype handle);

/* The number of one that has been described, or 0. */
uint32_t type_id(MPI_Datatype handle);

/* Adds the memory of `count` elements. `type` may be NULL. */
void type_add_buffer(struct region *region, const struct type *type, intptr_t start, int64_t count);

/* The rules for constructors and MPI_Type_free, or NULL. */
const struct rules *type_rules(struct function *function);

/* Forgets a handle that is being freed, by whomever. */
void type_forget(MPI_Datatype handle);

void types_report_leaks(void);
