/* Mistakes in the use of MPI, each beside its correct twin. They need two ranks, and allow more. */
#include "check-cases.h"

#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAIR_ONLY                                                                                  \
    if (rank > 1)                                                                                  \
    return

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the mistakes are meant */
static int a[64], b[64];
static float f[64];

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second)
{
    MPI_Datatype pair, many;

    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){first, second},
                           &pair);
    MPI_Type_vector(3, 1, 2, pair, &many);
    MPI_Type_free(&pair);
    MPI_Type_commit(&many);
    return many;
}

/* These leave the job running. */

CASE(returned_error)
{
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    EXPECT((SEND(a, 1, MPI_INT, wrong ? size : MPI_PROC_NULL) != MPI_SUCCESS) == wrong);
}

static jmp_buf escape;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI gives it its type */
static void leave_call(MPI_Comm *failed UNUSED, int *code UNUSED, ...)
{
    longjmp(escape, 1);
}

CASE(jump_from_error)
{
    MPI_Errhandler handler;

    MPI_Comm_create_errhandler(leave_call, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    if (!setjmp(escape))
        SEND(a, 1, MPI_INT, wrong ? size : MPI_PROC_NULL);
}

CASE(overlapping_receives)
{
    MPI_Request requests[2];

    if (rank == 0) {
        MPI_Irecv(a, 4, MPI_INT, 1, 0, comm, &requests[0]);
        MPI_Irecv(a + (wrong ? 3 : 4), 4, MPI_INT, 1, 0, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; rank == 1 && i < 2; i++)
        SEND(b, 4, MPI_INT, 0);
}

CASE(overlapping_strides)
{
    MPI_Datatype evens;
    MPI_Request request;

    MPI_Type_vector(8, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    if (rank == 1) {
        MPI_Irecv(a, 1, evens, 0, 0, comm, &request);
        SEND(a + (wrong ? 14 : 1), 1, evens, 0);
        WAIT(&request);
    } else if (rank == 0) {
        RECEIVE(b, 8, MPI_INT, 1);
        SEND(b, 8, MPI_INT, 1);
    }
    MPI_Type_free(&evens);
}

CASE(overlapping_starts)
{
    MPI_Request requests[2];

    if (rank == 0) {
        MPI_Recv_init(a, 4, MPI_INT, 1, 0, comm, &requests[0]);
        MPI_Recv_init(a + (wrong ? 3 : 4), 4, MPI_INT, 1, 0, comm, &requests[1]);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    }
    for (int i = 0; rank == 1 && i < 2; i++)
        SEND(b, 4, MPI_INT, 0);
}

CASE(overlapping_exchange)
{
    PAIR_ONLY;
    MPI_Sendrecv(a, 4, MPI_INT, !rank, 0, a + (wrong ? 2 : 4), 4, MPI_INT, !rank, 0, comm,
                 MPI_STATUS_IGNORE);
}

CASE(changed_buffer)
{
    MPI_Request request;

    if (rank == 0) {
        MPI_Isend(a, 11, MPI_INT, 1, 0, comm, &request);
        a[wrong ? 10 : 11]++;
        WAIT(&request);
    } else if (rank == 1) {
        RECEIVE(b, 11, MPI_INT, 0);
    }
}

/* MPI has no more use for so short a buffer, so the checker must not be what crashes. */
CASE(freed_buffer)
{
    const int bytes = 8 << 20;
    MPI_Request request;

    if (rank == 0) {
        char *block;

        mallopt(M_MMAP_THRESHOLD, 2 * bytes);
        block = malloc(bytes);
        memset(block + bytes / 2, 1, sizeof(int));
        MPI_Isend(block + bytes / 2, 1, MPI_INT, 1, 0, comm, &request);
        RECEIVE(b, 1, MPI_INT, 1);
        if (wrong) {
            ++block[bytes / 2];
            free(block);
            malloc_trim(0);
        }
        WAIT(&request);
    } else if (rank == 1) {
        RECEIVE(b, 1, MPI_INT, 0);
        SEND(b, 1, MPI_INT, 0);
    }
}

static char *map_pages(int count)
{
    return mmap(NULL, (size_t)count * getpagesize(), PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* It ends in a page that the checker has found readable a moment before. */
CASE(unmapped_end_of_buffer)
{
    char *pages = map_pages(2), *second = pages + getpagesize();
    MPI_Request request;

    if (rank == 0) {
        MPI_Isend(second - 4, 8, MPI_BYTE, 1, 0, comm, &request);
        RECEIVE(b, 1, MPI_INT, 1);
        if (wrong)
            munmap(second, getpagesize());
        WAIT(&request);
    } else if (rank == 1) {
        RECEIVE(pages, 8, MPI_BYTE, 0);
        SEND(b, 1, MPI_INT, 0);
    }
}

CASE(hole_in_buffer)
{
    char *pages = map_pages(16);
    MPI_Request request;

    if (rank == 0) {
        MPI_Isend(pages, 16 * getpagesize(), MPI_BYTE, 1, 0, comm, &request);
        RECEIVE(b, 1, MPI_INT, 1);
        if (wrong)
            mprotect(pages + getpagesize(), getpagesize(), PROT_NONE);
        WAIT(&request);
    } else if (rank == 1) {
        RECEIVE(pages, 16 * getpagesize(), MPI_BYTE, 0);
        SEND(b, 1, MPI_INT, 0);
    }
}

CASE(changed_contribution)
{
    MPI_Request request;

    MPI_Iallreduce(a, b, 4, MPI_INT, MPI_BOR, comm, &request);
    a[0] += wrong && rank == 1;
    WAIT(&request);
}

CASE(leaked_request)
{
    static int own;
    MPI_Request request;

    if (rank == 1) {
        MPI_Isend(&own, 1, MPI_INT, 0, 0, comm, &request);
        if (!wrong)
            WAIT(&request);
    } else if (rank == 0) {
        RECEIVE(b, 1, MPI_INT, 1);
    }
}

CASE(leaked_persistent_request)
{
    MPI_Request request;

    MPI_Recv_init(a, 1, MPI_INT, 0, 0, comm, &request);
    if (!wrong)
        MPI_Request_free(&request);
}

CASE(freed_receive)
{
    static int own;
    MPI_Request request;

    if (rank == 0) {
        MPI_Irecv(&own, 1, MPI_INT, 1, 0, comm, &request);
        if (wrong)
            MPI_Request_free(&request);
        WAIT(&request);
    } else if (rank == 1) {
        MPI_Ssend(b, 1, MPI_INT, 0, 0, comm);
    }
}

CASE(cancelled_inactive_request)
{
    MPI_Request request;

    if (rank != 0)
        return;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Recv_init(a, 1, MPI_INT, 1, 0, comm, &request);
    if (!wrong)
        MPI_Start(&request);
    MPI_Cancel(&request);
    WAIT(&request);
    MPI_Request_free(&request);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

CASE(leaked_type)
{
    for (int i = 1; i < 4; i++) {
        MPI_Datatype type;

        MPI_Type_contiguous(i, MPI_INT, &type);
        if (!wrong)
            MPI_Type_free(&type);
    }
}

static void attach(int room)
{
    static char space[4096];

    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Buffer_attach(space, room);
}

/* No message is received before all have been sent. */
static void receive_and_detach(int sent)
{
    void *detached;

    MPI_Bcast(&sent, 1, MPI_INT, 0, comm);
    for (int i = 0; rank == 1 && i < sent; i++)
        RECEIVE(a, 64, MPI_INT, 0);
    MPI_Buffer_detach(&detached, &sent);
}

CASE(small_buffer)
{
    attach((int)sizeof(a) + MPI_BSEND_OVERHEAD - (wrong ? 64 : 0));
    receive_and_detach(rank == 0 && MPI_Bsend(a, 64, MPI_INT, 1, 0, comm) == MPI_SUCCESS);
}

CASE(crowded_buffer)
{
    int sent = 0;

    attach((wrong ? 2 : 3) * ((int)sizeof(a) + MPI_BSEND_OVERHEAD));
    for (int i = 0; rank == 0 && i < 3; i++)
        sent += MPI_Bsend(a, 64, MPI_INT, 1, 0, comm) == MPI_SUCCESS;
    receive_and_detach(sent);
}

CASE(unreceived_message)
{
    if (rank == 0)
        SEND(a, 1, MPI_INT, 1);
    if (rank == 1 && !wrong)
        RECEIVE(a, 1, MPI_INT, 0);
}

CASE(other_type)
{
    if (rank == 0)
        SEND(a, 4, MPI_INT, 1);
    if (rank == 1)
        RECEIVE(f, 4, wrong ? MPI_FLOAT : MPI_INT, MPI_ANY_SOURCE);
}

CASE(other_derived_type)
{
    MPI_Datatype type = pair_of(MPI_INT, wrong && rank == 1 ? MPI_UNSIGNED : MPI_FLOAT);
    MPI_Request request;

    if (rank == 0)
        SEND(a, 2, type, 1);
    if (rank == 1) {
        MPI_Irecv(b, 2, type, 0, MPI_ANY_TAG, comm, &request);
        WAIT(&request);
    }
    MPI_Type_free(&type);
}

CASE(other_type_after_probe)
{
    MPI_Message message;

    if (rank == 0)
        SEND(a, 4, MPI_INT, 1);
    if (rank == 1) {
        MPI_Mprobe(MPI_ANY_SOURCE, 0, comm, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(f, 4, wrong ? MPI_FLOAT : MPI_INT, &message, MPI_STATUS_IGNORE);
    }
}

CASE(other_type_in_ring)
{
    MPI_Sendrecv(a, 1, MPI_INT, (rank + 1) % size, 0, f, 1, wrong ? MPI_FLOAT : MPI_INT,
                 (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
}

CASE(other_collective_type)
{
    MPI_Bcast(a, 4, wrong && rank == 1 ? MPI_FLOAT : MPI_INT, 0, comm);
}

CASE(other_vector_type)
{
    int counts[8], offsets[8];

    for (int i = 0; i < size; i++)
        counts[i] = 1, offsets[i] = i;
    MPI_Alltoallv(a, counts, offsets, wrong && rank == 1 ? MPI_UNSIGNED : MPI_INT, b, counts,
                  offsets, MPI_INT, comm);
}

CASE(other_reduction)
{
    MPI_Allreduce(a, b, 4, MPI_INT, wrong && rank == 1 ? MPI_MAX : MPI_SUM, comm);
}

static void keep_left(void *in, void *out, int *count, MPI_Datatype *type UNUSED)
{
    memcpy(out, in, (size_t)*count * sizeof(int));
}

static void keep_right(void *in UNUSED, void *out UNUSED, int *count UNUSED,
                       MPI_Datatype *type UNUSED)
{
}

CASE(other_own_reduction)
{
    MPI_Op op;

    MPI_Op_create(wrong && rank == 1 ? keep_right : keep_left, 0, &op);
    MPI_Reduce(a, b, 4, MPI_INT, op, 0, comm);
    MPI_Op_free(&op);
}

CASE(sends_first)
{
    PAIR_ONLY;
    if (wrong || rank == 0)
        SEND(a, 1, MPI_INT, !rank);
    RECEIVE(b, 1, MPI_INT, !rank);
    if (!wrong && rank == 1)
        SEND(a, 1, MPI_INT, !rank);
}

CASE(send_across_barrier)
{
    if (rank == 0)
        SEND(a, 1, MPI_INT, 1);
    if (wrong)
        MPI_Barrier(comm);
    if (rank == 1)
        RECEIVE(b, 1, MPI_INT, 0);
}

CASE(forgotten_collective)
{
    if (rank == 0 || !wrong)
        MPI_Bcast(a, 1, MPI_INT, 0, comm);
}

/* These may end the job, or hang it. */

CASE(invalid_rank)
{
    if (rank == 1)
        SEND(a, 1, MPI_INT, wrong ? 77 : MPI_PROC_NULL);
    MPI_Barrier(comm);
}

CASE(invalid_query)
{
    if (rank == 1)
        MPI_Comm_test_inter(wrong ? MPI_COMM_NULL : comm, a);
    MPI_Barrier(comm);
}

CASE(invalid_window_call)
{
    MPI_Win window;
    void *base;

    MPI_Win_allocate(8, 1, MPI_INFO_NULL, comm, &base, &window);
    MPI_Win_fence(0, window);
    if (rank == 1)
        MPI_Put(a, wrong ? -1 : 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

CASE(started_twice)
{
    MPI_Request request;

    if (rank == 0) {
        MPI_Recv_init(a, 1, MPI_INT, 1, 0, comm, &request);
        MPI_Start(&request);
        if (wrong)
            MPI_Start(&request);
        WAIT(&request);
        MPI_Request_free(&request);
    } else if (rank == 1) {
        SEND(a, 1, MPI_INT, 0);
    }
}

CASE(truncated_message)
{
    if (rank == 0)
        SEND(a, 8, MPI_INT, 1);
    if (rank == 1)
        RECEIVE(b, wrong ? 4 : 8, MPI_INT, MPI_ANY_SOURCE);
    MPI_Barrier(comm);
}

CASE(early_exit)
{
    if (wrong && rank == 1)
        exit(0);
    MPI_Barrier(comm);
}

CASE(fatal_signal)
{
    if (wrong && rank == 1)
        raise(SIGSEGV);
    MPI_Barrier(comm);
}

CASE(other_collective)
{
    if (wrong && rank == 1)
        MPI_Barrier(comm);
    else
        MPI_Allreduce(a, b, 1, MPI_INT, MPI_SUM, comm);
}

CASE(other_root)
{
    MPI_Bcast(a, 1, MPI_INT, wrong ? !rank : 0, comm);
}

CASE(other_size)
{
    MPI_Gather(a, wrong && rank == 1 ? 3 : 2, MPI_INT, b, 2, MPI_INT, 0, comm);
}

CASE(receives_first)
{
    PAIR_ONLY;
    if (!wrong && rank == 0)
        SEND(a, 1, MPI_INT, !rank);
    RECEIVE(b, 1, MPI_INT, !rank);
    if (wrong || rank == 1)
        SEND(a, 1, MPI_INT, !rank);
}

/* A third rank is busy for ever, and does not hide the deadlock of the others. */
CASE(deadlock_of_some)
{
    MPI_Request request;

    while (wrong && rank == 2) {
        MPI_Barrier(MPI_COMM_SELF);
        usleep(10000);
    }
    PAIR_ONLY;
    MPI_Issend(a, 1, MPI_INT, !rank, 0, comm, &request);
    if (wrong)
        WAIT(&request);
    RECEIVE(b, 1, MPI_INT, !rank);
    WAIT(&request);
}

CASE(forgotten_send)
{
    if (rank == 0 && !wrong)
        SEND(a, 1, MPI_INT, 1);
    if (rank == 1)
        RECEIVE(b, 1, MPI_INT, MPI_ANY_SOURCE);
}

CASE(endless_polling)
{
    int flag = 0;

    if (rank == 0 && !wrong)
        SEND(a, 1, MPI_INT, 1);
    while (rank == 1 && !flag && usleep(1000) == 0)
        MPI_Iprobe(0, 0, comm, &flag, MPI_STATUS_IGNORE);
    if (rank == 1)
        RECEIVE(b, 1, MPI_INT, 0);
}

CASE(sleeping_sender)
{
    if (rank == 0 && wrong)
        pause();
    if (rank == 0)
        SEND(a, 1, MPI_INT, 1);
    if (rank == 1)
        RECEIVE(b, 1, MPI_INT, 0);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
