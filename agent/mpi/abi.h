/*
 * Everything that a back end knows about its MPI beyond the standard.
 *
 * The agent looks at arguments before MPI has checked them. To ask MPI about a bad handle would run
 * an error handler, and not the one that the program's call is going to run.
 */
#pragma once

#include <mpi.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#define HANDLE_KEY(handle) ((uint64_t)(uintptr_t)(handle))

static inline bool abi_comm_is_valid(MPI_Comm comm);
static inline bool abi_type_is_valid(MPI_Datatype type);

/* 0 for a handle that is not valid. */
static inline MPI_Count abi_type_size(MPI_Datatype type);

/* Takes any number: a callback of the program's may have made it up. */
static inline int abi_error_class(int code);

/* These are part of the ABI, and MPI_Get_elements_x() costs as much as all the rest of a call. */
static inline uint64_t abi_status_bytes(const MPI_Status *status);
static inline bool abi_status_cancelled(const MPI_Status *status);

/* Whether the handle stands for every request that was complete as soon as it was made. */
static inline bool abi_request_is_shared(MPI_Request request);

/* After MPI_Waitall succeeded with the agent's statuses, does what it would have done with none. */
static inline int abi_raise_hidden_error(int count, MPI_Request *requests,
                                         const MPI_Status *statuses);

/* For an error handler: the failed function, from its further arguments, or NULL if not told. */
static inline const char *abi_failed_function(va_list more);

/* For an error handler: does what MPI_ERRORS_ARE_FATAL would have done in its place. */
static inline void abi_fail_fatally(MPI_Comm *comm, int *code, const char *function);

#ifdef OPEN_MPI
#include "agent/mpi/abi-openmpi.h"
#else
#include "agent/mpi/abi-mpich.h"
#endif

/* To ask MPI is a tenth of what tracing adds to a send, so the commonest types are known here. */
static inline __attribute__((always_inline)) uint64_t abi_bytes(int count, MPI_Datatype type)
{
    MPI_Count size;

    if (count <= 0)
        return 0;
    if (type == MPI_DOUBLE)
        size = sizeof(double);
    else if (type == MPI_INT)
        size = sizeof(int);
    else if (type == MPI_BYTE || type == MPI_CHAR)
        size = 1;
    else if (type == MPI_FLOAT)
        size = sizeof(float);
    else
        size = abi_type_size(type);
    return size > 0 ? (uint64_t)count * (uint64_t)size : 0;
}
