/* Calls that are checked though they are not traced. A row is as in agent/mpi/calls.h. */
#pragma once

#include "agent/mpi/calls.h"

// clang-format off
#define LOCAL(X, name, ...) X(name, LOCAL, , , , , __VA_ARGS__)
#define NEW_TYPE (MPI_Datatype, type), (MPI_Datatype *, made)
#define LENGTHS (int, count), (const int *, lengths)
#define LENGTH (int, count), (int, length)

#define LOCAL_CALLS(X) \
    LOCAL(X, Type_contiguous, (int, count), NEW_TYPE) \
    LOCAL(X, Type_vector, LENGTH, (int, stride), NEW_TYPE) \
    LOCAL(X, Type_create_hvector, LENGTH, (MPI_Aint, stride), NEW_TYPE) \
    LOCAL(X, Type_indexed, LENGTHS, (const int *, offsets), NEW_TYPE) \
    LOCAL(X, Type_create_hindexed, LENGTHS, (const MPI_Aint *, offsets), NEW_TYPE) \
    LOCAL(X, Type_create_indexed_block, LENGTH, (const int *, offsets), NEW_TYPE) \
    LOCAL(X, Type_create_hindexed_block, LENGTH, (const MPI_Aint *, offsets), NEW_TYPE) \
    LOCAL(X, Type_create_struct, LENGTHS, (const MPI_Aint *, offsets), \
      (const MPI_Datatype *, types), (MPI_Datatype *, made)) \
    LOCAL(X, Type_create_subarray, (int, dimensions), (const int *, sizes), \
      (const int *, lengths), (const int *, starts), (int, order), NEW_TYPE) \
    LOCAL(X, Type_create_darray, (int, size), (int, rank), (int, dimensions), \
      (const int *, sizes), (const int *, distributions), (const int *, lengths), \
      (const int *, processes), (int, order), NEW_TYPE) \
    LOCAL(X, Type_create_resized, (MPI_Datatype, type), (MPI_Aint, start), (MPI_Aint, extent), \
      (MPI_Datatype *, made)) \
    LOCAL(X, Type_dup, NEW_TYPE) \
    LOCAL(X, Type_commit, (MPI_Datatype *, handle)) \
    X(Type_free, TYPE_FREE, , , , , (MPI_Datatype *, handle)) \
    LOCAL(X, Type_set_name, (MPI_Datatype, type), (const char *, name)) \
    LOCAL(X, Type_size, (MPI_Datatype, type), (int *, size)) \
    LOCAL(X, Op_create, (MPI_User_function *, function), (int, commutes), (MPI_Op *, made)) \
    LOCAL(X, Op_free, (MPI_Op *, handle)) \
    LOCAL(X, Grequest_start, (MPI_Grequest_query_function *, query), \
      (MPI_Grequest_free_function *, release), (MPI_Grequest_cancel_function *, cancel), \
      (void *, data), REQUEST) \
    LOCAL(X, Comm_rank, COMM, (int *, rank)) \
    LOCAL(X, Comm_size, COMM, (int *, size)) \
    LOCAL(X, Get_count, (const MPI_Status *, status), (MPI_Datatype, type), (int *, count)) \
    LOCAL(X, Pack, SEND, (void *, to), (int, size), (int *, position), COMM) \
    LOCAL(X, Unpack, (const void *, from), (int, size), (int *, position), RECEIVE, COMM) \
    LOCAL(X, Comm_set_errhandler, COMM, (MPI_Errhandler, handler)) \
    LOCAL(X, Comm_get_errhandler, COMM, (MPI_Errhandler *, handler)) \
    LOCAL(X, Win_set_errhandler, WINDOW, (MPI_Errhandler, handler)) \
    LOCAL(X, Win_get_errhandler, WINDOW, (MPI_Errhandler *, handler))

#define CHECKED_CALLS(X) AGENT_CALLS(X) LOCAL_CALLS(X)

/* MPI 4's ways to communicate, which are only noticed. A library need not have them. */
#define LARGE_MODE(X, blocking, immediate) X(blocking##_c) X(immediate##_c) X(blocking##_init_c)
#define NEWER_COLLECTIVE(X, blocking, immediate) \
    LARGE_MODE(X, blocking, immediate) X(blocking##_init)

#define NOTICED_CALLS(X) \
    LARGE_MODE(X, Send, Isend) LARGE_MODE(X, Bsend, Ibsend) LARGE_MODE(X, Ssend, Issend) \
    LARGE_MODE(X, Rsend, Irsend) LARGE_MODE(X, Recv, Irecv) X(Mrecv_c) X(Imrecv_c) \
    X(Sendrecv_c) X(Sendrecv_replace_c) X(Isendrecv) X(Isendrecv_c) X(Isendrecv_replace) \
    X(Isendrecv_replace_c) X(Barrier_init) X(Comm_idup_with_info) X(Buffer_attach_c) \
    NEWER_COLLECTIVE(X, Bcast, Ibcast) NEWER_COLLECTIVE(X, Gather, Igather) \
    NEWER_COLLECTIVE(X, Gatherv, Igatherv) NEWER_COLLECTIVE(X, Scatter, Iscatter) \
    NEWER_COLLECTIVE(X, Scatterv, Iscatterv) NEWER_COLLECTIVE(X, Allgather, Iallgather) \
    NEWER_COLLECTIVE(X, Allgatherv, Iallgatherv) NEWER_COLLECTIVE(X, Alltoall, Ialltoall) \
    NEWER_COLLECTIVE(X, Alltoallv, Ialltoallv) NEWER_COLLECTIVE(X, Alltoallw, Ialltoallw) \
    NEWER_COLLECTIVE(X, Reduce, Ireduce) NEWER_COLLECTIVE(X, Allreduce, Iallreduce) \
    NEWER_COLLECTIVE(X, Scan, Iscan) NEWER_COLLECTIVE(X, Exscan, Iexscan) \
    NEWER_COLLECTIVE(X, Reduce_scatter, Ireduce_scatter) \
    NEWER_COLLECTIVE(X, Reduce_scatter_block, Ireduce_scatter_block)
// clang-format on
