/* MPICH's side of abi.h. A handle is an int: two bits of storage class, four of kind, an index. */
#pragma once

#include "base/macros.h"

#define MPICH_CLASS(handle) ((uint32_t)(handle) >> 30)
#define MPICH_CLASS_NULL 0
#define MPICH_CLASS_BUILT_IN 1
#define MPICH_KIND(handle) ((uint32_t)(handle) >> 26 & 0xf)
#define MPICH_ERROR_CLASS_BITS 0x7f

static inline bool is_like(int handle, int null)
{
    return MPICH_CLASS(handle) != MPICH_CLASS_NULL && MPICH_KIND(handle) == MPICH_KIND(null);
}

static inline bool abi_comm_is_valid(MPI_Comm comm)
{
    return is_like(comm, MPI_COMM_NULL);
}

static inline bool abi_type_is_valid(MPI_Datatype type)
{
    return is_like(type, MPI_DATATYPE_NULL);
}

static inline MPI_Count abi_type_size(MPI_Datatype type)
{
    MPI_Count size = 0;

    if (abi_type_is_valid(type))
        PMPI_Type_size_x(type, &size);
    return size;
}

static inline int abi_error_class(int code)
{
    return code & MPICH_ERROR_CLASS_BITS;
}

static inline uint64_t abi_status_bytes(const MPI_Status *status)
{
    return (uint64_t)((uint32_t)status->count_hi_and_cancelled >> 1) << 32 |
           (uint32_t)status->count_lo;
}

static inline bool abi_status_cancelled(const MPI_Status *status)
{
    return status->count_hi_and_cancelled & 1;
}

static inline bool abi_request_is_shared(MPI_Request request)
{
    return MPICH_CLASS(request) == MPICH_CLASS_BUILT_IN;
}

/* It reports the same with statuses as without. */
static inline int abi_raise_hidden_error(int count UNUSED, MPI_Request *requests UNUSED,
                                         const MPI_Status *statuses UNUSED)
{
    return MPI_SUCCESS;
}

static inline const char *abi_failed_function(va_list more UNUSED)
{
    return NULL;
}

/* The code has the whole story of the failure, which the fatal handler prints. */
/* NOLINTNEXTLINE(readability-non-const-parameter): as abi.h declares it */
static inline void abi_fail_fatally(MPI_Comm *comm, int *code, const char *function UNUSED)
{
    PMPI_Comm_set_errhandler(*comm, MPI_ERRORS_ARE_FATAL);
    PMPI_Comm_call_errhandler(*comm, *code);
}
