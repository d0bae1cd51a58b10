/* Open MPI's side of abi.h. */
#pragma once

static inline bool abi_comm_is_valid(MPI_Comm comm)
{
    return comm && comm != MPI_COMM_NULL;
}

static inline bool abi_type_is_valid(MPI_Datatype type)
{
    return type && type != MPI_DATATYPE_NULL;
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
    return code;
}

static inline uint64_t abi_status_bytes(const MPI_Status *status)
{
    return status->_ucount;
}

static inline bool abi_status_cancelled(const MPI_Status *status)
{
    return status->_cancelled;
}

extern char ompi_request_empty[];

static inline bool abi_request_is_shared(MPI_Request request)
{
    return request == (MPI_Request)ompi_request_empty;
}

int ompi_errhandler_request_invoke(int count, MPI_Request *requests, const char *function)
    __attribute__((weak));

/* It raises the error of a persistent request only if it is given no statuses. */
static inline int abi_raise_hidden_error(int count, MPI_Request *requests,
                                         const MPI_Status *statuses)
{
    for (int i = 0; i < count; i++) {
        if (requests[i] != MPI_REQUEST_NULL && statuses[i].MPI_ERROR != MPI_SUCCESS &&
            ompi_errhandler_request_invoke) {
            ompi_errhandler_request_invoke(count, requests, "MPI_Waitall");
            return MPI_ERR_IN_STATUS;
        }
    }
    return MPI_SUCCESS;
}

static inline const char *abi_failed_function(va_list more)
{
    return va_arg(more, const char *);
}

void ompi_mpi_errors_are_fatal_comm_handler(MPI_Comm *comm, int *code, ...) __attribute__((weak));

static inline void abi_fail_fatally(MPI_Comm *comm, int *code, const char *function)
{
    if (ompi_mpi_errors_are_fatal_comm_handler)
        ompi_mpi_errors_are_fatal_comm_handler(comm, code, function, NULL);
    PMPI_Abort(*comm, *code);
}
