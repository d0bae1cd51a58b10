/* Legal but unusual MPI, on three ranks. Results are checked too, since none may change. */
#include "check-cases.h"

#include <pthread.h>
#include <unistd.h>

#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only the plainest uses of requests */
static int a[256], b[256];

CASE(in_place)
{
    int counts[] = {1, 2, 3}, offsets[] = {0, 1, 3}, ones[] = {1, 1, 1}, places[] = {0, 1, 2};
    void *at_root = rank == 0 ? MPI_IN_PLACE : b;
    MPI_Datatype unless_root = rank == 0 ? MPI_DATATYPE_NULL : MPI_INT;
    MPI_Datatype if_root = rank == 0 ? MPI_INT : MPI_DATATYPE_NULL;

    a[0] = 1;
    MPI_Allreduce(MPI_IN_PLACE, a, 1, MPI_INT, MPI_SUM, comm);
    EXPECT(a[0] == size);
    MPI_Reduce(at_root, rank == 0 ? a : b, 2, MPI_INT, MPI_MAX, 0, comm);
    MPI_Gather(at_root, rank ? 2 : -5, unless_root, a, rank ? 77 : 2, if_root, 0, comm);
    MPI_Scatterv(a, rank ? NULL : counts, rank ? NULL : offsets, if_root, at_root, counts[rank],
                 unless_root, 0, comm);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, a, counts, offsets, MPI_INT, comm);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, a, ones, places, MPI_INT, comm);
    MPI_Reduce_scatter(MPI_IN_PLACE, a, counts, MPI_INT, MPI_MIN, comm);
    MPI_Reduce_scatter_block(a, b, 2, MPI_INT, MPI_MIN, comm);
    MPI_Exscan(MPI_IN_PLACE, a, 1, MPI_INT, MPI_MIN, comm);
}

CASE(null_processes)
{
    MPI_Request requests[3];
    MPI_Status statuses[3];

    MPI_Irecv(a, 4, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[0]);
    MPI_Irecv(a, 4, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[1]);
    MPI_Isend(a, 4, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[2]);
    a[0]++;
    MPI_Bsend(a, 4, MPI_INT, MPI_PROC_NULL, 0, comm);
    MPI_Waitall(3, requests, statuses);
    MPI_Sendrecv(a, 1, MPI_INT, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, rank ? b : a, 1,
                 MPI_INT, rank ? rank - 1 : MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE);
}

/* Rank 1's send may be overtaken by one that it caused, and would not be without buffering. */
CASE(wildcards)
{
    MPI_Status status;

    if (rank == 1) {
        MPI_Send(a, 1, MPI_INT, 0, 1, comm);
        SEND(a, 1, MPI_INT, 2);
    } else if (rank == 2) {
        RECEIVE(a, 1, MPI_INT, 1);
        MPI_Send(a, 1, MPI_INT, 0, 2, comm);
    } else {
        usleep(20000);
        for (int i = 0; i < 2; i++) {
            MPI_Recv(a, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
            EXPECT(status.MPI_TAG == status.MPI_SOURCE);
        }
    }
}

CASE(probes)
{
    MPI_Message message;
    MPI_Request request;
    MPI_Status status;
    int flag = 0;

    if (rank == 1) {
        MPI_Isend(a, 1, MPI_INT, 0, 0, comm, &request);
        SEND(a, 1, MPI_DOUBLE, 0);
        WAIT(&request);
        MPI_Send(a, 3, MPI_CHAR, 0, 5, comm);
    } else if (rank == 0) {
        while (!flag)
            MPI_Improbe(MPI_ANY_SOURCE, 0, comm, &flag, &message, MPI_STATUS_IGNORE);
        RECEIVE(a, 1, MPI_DOUBLE, 1);
        MPI_Imrecv(a, 1, MPI_INT, &message, &request);
        WAIT(&request);
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
        MPI_Recv(a, 3, MPI_CHAR, status.MPI_SOURCE, status.MPI_TAG, comm, &status);
    }
}

static void pass(int sent, MPI_Datatype as, int room, MPI_Datatype into)
{
    MPI_Sendrecv(a, sent, as, NEXT, 0, b, room, into, PREVIOUS, 0, comm, MPI_STATUS_IGNORE);
}

CASE(larger_receives)
{
    MPI_Datatype mixed;

    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &mixed);
    MPI_Type_commit(&mixed);
    pass(1, MPI_INT, 100, MPI_INT);
    pass(2, MPI_INT, 1, mixed);
    pass(2, mixed, 5, mixed);
    pass(0, MPI_DOUBLE, 3, MPI_CHAR);
    MPI_Type_free(&mixed);
}

CASE(one_signature)
{
    MPI_Datatype types[4];

    MPI_Type_vector(3, 2, 5, MPI_INT, &types[0]);
    MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){2, 3}, (int[]){1, 1}, MPI_ORDER_FORTRAN,
                             MPI_INT, &types[1]);
    MPI_Type_create_struct(3, (int[]){1, 0, 1}, (MPI_Aint[]){8, 0, 0},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR, MPI_INT}, &types[2]);
    MPI_Type_indexed(2, (int[]){1, 2}, (int[]){9, 0}, MPI_2INT, &types[3]);
    for (int i = 0; i < 4; i++)
        MPI_Type_commit(&types[i]);
    pass(1, types[0], 1, types[1]);
    pass(6, MPI_INT, 1, types[3]);
    pass(2, types[2], 2, MPI_DOUBLE_INT);
    pass(24, MPI_PACKED, 1, types[0]);
    pass(1, types[1], 100, MPI_PACKED);
    MPI_Bcast(a, rank ? 1 : 6, rank ? types[rank - 1 ? 3 : 0] : MPI_INT, 0, comm);
    for (int i = 0; i < 4; i++)
        MPI_Type_free(&types[i]);
}

/* The pieces are received side by side, and what lies between is free to change. */
static void interleave(MPI_Datatype *pieces, const int *starts)
{
    MPI_Request requests[4];

    for (int i = 0; i < 2; i++) {
        MPI_Type_commit(&pieces[i]);
        MPI_Irecv(b + starts[i], 1, pieces[i], PREVIOUS, i, comm, &requests[i]);
    }
    MPI_Isend(a + starts[0], 1, pieces[0], NEXT, 0, comm, &requests[2]);
    a[1]++;
    MPI_Isend(a + starts[1], 1, pieces[1], NEXT, 1, comm, &requests[3]);
    for (int i = 0; i < 2; i++)
        MPI_Type_free(&pieces[i]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

CASE(interleaved)
{
    MPI_Datatype pieces[2], column;

    for (int i = 0; i < 2; i++)
        MPI_Type_vector(16, 1, 2, MPI_INT, &pieces[i]);
    interleave(pieces, (int[]){0, 1});
    for (int i = 0; i < 2; i++)
        MPI_Type_create_subarray(2, (int[]){6, 4}, (int[]){6, 1}, (int[]){0, i}, MPI_ORDER_C,
                                 MPI_INT, &pieces[i]);
    interleave(pieces, (int[]){0, 0});
    for (int i = 0; i < 2; i++)
        MPI_Type_create_darray(
            4, i, 2, (int[]){7, 5}, (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC},
            (int[]){MPI_DISTRIBUTE_DFLT_DARG, 1}, (int[]){2, 2}, MPI_ORDER_C, MPI_INT, &pieces[i]);
    interleave(pieces, (int[]){0, 0});
    MPI_Type_vector(4, 1, size, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, sizeof(int), &pieces[0]);
    MPI_Type_commit(&pieces[0]);
    MPI_Allgather(a, 4, MPI_INT, b, 1, pieces[0], comm);
    MPI_Type_free(&column);
    MPI_Type_free(&pieces[0]);
}

CASE(two_sends_from_one_buffer)
{
    MPI_Request requests[3];

    MPI_Isend(a, 8, MPI_INT, NEXT, 0, comm, &requests[0]);
    MPI_Isend(a, 8, MPI_INT, PREVIOUS, 0, comm, &requests[1]);
    MPI_Isend(a + 8, 8, MPI_INT, NEXT, 0, comm, &requests[2]);
    RECEIVE(b, 8, MPI_INT, PREVIOUS);
    RECEIVE(b, 8, MPI_INT, NEXT);
    RECEIVE(b, 8, MPI_INT, PREVIOUS);
    WAIT(&requests[2]);
    a[8]++;
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

CASE(intercommunicators)
{
    int alone = rank == 0, own_rank;
    MPI_Comm side, inter, copy, merged;

    MPI_Comm_split(comm, alone, -rank, &side);
    MPI_Comm_rank(side, &own_rank);
    MPI_Intercomm_create(side, 0, comm, alone ? 2 : 0, 7, &inter);
    MPI_Comm_dup(inter, &copy);
    MPI_Bcast(a, 2, MPI_INT, alone ? 1 : own_rank == 1 ? MPI_ROOT : MPI_PROC_NULL, inter);
    MPI_Gather(a, 1, MPI_INT, b, 1, MPI_INT, alone ? MPI_ROOT : 0, copy);
    MPI_Allgather(a, alone ? 3 : 1, alone ? MPI_CHAR : MPI_INT, b, alone ? 1 : 3,
                  alone ? MPI_INT : MPI_CHAR, inter);
    MPI_Allreduce(a, b, 1, MPI_INT, MPI_BOR, inter);
    if (alone)
        MPI_Ssend(a, 1, MPI_INT, 1, 0, copy);
    else if (own_rank == 1)
        MPI_Recv(a, 1, MPI_INT, MPI_ANY_SOURCE, 0, copy, MPI_STATUS_IGNORE);
    MPI_Intercomm_merge(inter, alone, &merged);
    MPI_Barrier(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
}

CASE(odd_requests)
{
    static int sent;
    MPI_Request requests[2], request;
    MPI_Status status;
    int flag = 0, index;

    MPI_Irecv(a, 1, MPI_FLOAT, PREVIOUS, 0, comm, &request);
    MPI_Cancel(&request);
    WAIT(&request);
    MPI_Barrier(comm);
    MPI_Isend(&sent, 1, MPI_INT, NEXT, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Irecv(a, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request);
    while (!flag)
        MPI_Request_get_status(request, &flag, &status);
    EXPECT(status.MPI_SOURCE == PREVIOUS);
    MPI_Request_free(&request);
    MPI_Recv_init(b, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[0]);
    MPI_Send_init(a, 1, MPI_INT, NEXT, 1, comm, &requests[1]);
    for (int i = 0; i < 3; i++) {
        a[0] = i;
        MPI_Startall(2, requests);
        for (int k = 0; k < 3; k++)
            MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        EXPECT(b[0] == i && index == MPI_UNDEFINED);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

CASE(collectives_in_flight)
{
    MPI_Request requests[3];
    MPI_Comm copy, ring;

    MPI_Comm_idup(comm, &copy, &requests[0]);
    WAIT(&requests[0]);
    MPI_Cart_create(comm, 1, &size, (int[]){1}, 0, &ring);
    for (int i = 0; i < 2; i++)
        MPI_Ibcast(a + (i ^ (rank & 1)), 1, MPI_INT, 0, i ^ (rank & 1) ? copy : comm, &requests[i]);
    MPI_Ineighbor_allgather(b, 1, MPI_INT, b + 1, 1, MPI_INT, ring, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

/* As hpcc passes a token. */
CASE(empty_collective)
{
    if (rank == 0)
        SEND(a, 0, MPI_BYTE, 1);
    MPI_Bcast(a, 0, MPI_BYTE, 1, comm);
    if (rank == 1)
        RECEIVE(a, 0, MPI_BYTE, 0);
}

CASE(handlers)
{
    MPI_Errhandler handler;

    for (int i = 0; i < 5; i++) {
        MPI_Comm_get_errhandler(comm, &handler);
        EXPECT(handler == MPI_ERRORS_ARE_FATAL);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        MPI_Comm_set_errhandler(comm, handler);
        MPI_Errhandler_free(&handler);
    }
}

static MPI_Datatype kept;

static int clear_up(MPI_Comm self UNUSED, int key UNUSED, void *value UNUSED, void *data UNUSED)
{
    MPI_Sendrecv(a, 1, kept, NEXT, 0, b, 2, MPI_INT, PREVIOUS, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    return MPI_Type_free(&kept);
}

/* As libraries do that clear up inside MPI_Finalize. */
CASE(callbacks)
{
    int key;

    MPI_Type_contiguous(2, MPI_INT, &kept);
    MPI_Type_commit(&kept);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clear_up, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

CASE(files)
{
    MPI_Request request;
    MPI_File file;

    MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 64 * rank, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, a, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, b, 4, MPI_INT, &request);
    WAIT(&request);
    MPI_File_close(&file);
}

/* Long enough for a deadlock to be looked for. */
CASE(late_sender)
{
    if (rank == 0)
        usleep(2000000);
    else
        RECEIVE(a, 1, MPI_INT, MPI_ANY_SOURCE);
    if (rank + 1 < size)
        SEND(a, 1, MPI_INT, rank + 1);
}

/* Late enough for the others to have said that they wait. */
CASE(late_abort)
{
    if (rank == 0) {
        usleep(1500000);
        MPI_Abort(comm, 1);
    }
    MPI_Barrier(comm);
}

static void *receive_all(void *data UNUSED)
{
    for (int i = 0; i < 20; i++)
        RECEIVE(b, 1, MPI_INT, PREVIOUS);
    return NULL;
}

/* It needs THREADS in the environment. */
CASE(threads)
{
    pthread_t receiver;

    pthread_create(&receiver, NULL, receive_all, NULL);
    for (int i = 0; i < 20; i++)
        SEND(a, 1, MPI_INT, NEXT);
    pthread_join(receiver, NULL);
}

CASE(large_counts)
{
#if MPI_VERSION >= 4
    if (rank == 0) {
        MPI_Send_c(a, 1, MPI_INT, 1, 0, comm);
        MPI_Buffer_attach_c(b, sizeof(b));
        MPI_Bsend(a, 1, MPI_INT, 1, 0, comm);
    }
    for (int i = 0; rank == 1 && i < 2; i++)
        RECEIVE(a, 1, MPI_INT, 0);
#endif
}

/* One side's type comes from MPI 4, whose types MPI 3's calls cannot take apart. */
CASE(large_types)
{
#if MPI_VERSION >= 4
    MPI_Datatype pair, pairs;

    MPI_Type_contiguous_c(2, MPI_INT, &pair);
    MPI_Type_contiguous(2, pair, &pairs);
    MPI_Type_commit(&pair);
    MPI_Type_commit(&pairs);
    pass(2, MPI_INT, 1, pair);
    pass(1, pairs, 4, MPI_INT);
    MPI_Type_free(&pair);
    MPI_Type_free(&pairs);
#endif
}

CASE(renamed_type)
{
    if (rank == 0)
        MPI_Type_set_name(MPI_UNSIGNED_SHORT, "pixel");
    pass(1, MPI_UNSIGNED_SHORT, 1, MPI_UNSIGNED_SHORT);
}

static int drain(MPI_Comm dying, int key UNUSED, void *value UNUSED, void *data UNUSED)
{
    MPI_Recv(b, 1, MPI_INT, PREVIOUS, 0, dying, MPI_STATUS_IGNORE);
    return MPI_SUCCESS;
}

/* Its call becomes a jump, and so seems to come from MPI itself. */
static OPTIMIZE("O2") int free_request(MPI_Comm dying UNUSED, int key UNUSED, void *request,
                                       void *data UNUSED)
{
    return MPI_Request_free(request);
}

CASE(delete_callbacks)
{
    static MPI_Request sent, idle[2];
    int key;

    MPI_Recv_init(b, 1, MPI_INT, PREVIOUS, 1, MPI_COMM_WORLD, &idle[0]);
    MPI_Recv_init(b, 1, MPI_INT, PREVIOUS, 1, MPI_COMM_WORLD, &idle[1]);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_request, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &idle[0]);
    MPI_Comm_set_attr(comm, key, &idle[1]);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drain, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    MPI_Issend(a, 1, MPI_INT, NEXT, 0, comm, &sent);
    MPI_Request_free(&sent);
    MPI_Comm_free(&comm);
    MPI_Barrier(MPI_COMM_WORLD);
}

CASE(absolute_addresses)
{
    int ones[] = {1, 1, 1}, zeros[] = {0, 0, 0};
    MPI_Datatype sent[3], received[3];
    MPI_Request request;
    MPI_Aint address;

    for (int i = 0; i < size; i++) {
        a[i] = rank;
        MPI_Get_address(&a[i], &address);
        MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &sent[i]);
        MPI_Get_address(&b[i], &address);
        MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &received[i]);
        MPI_Type_commit(&sent[i]);
        MPI_Type_commit(&received[i]);
    }
    MPI_Ialltoallw(MPI_BOTTOM, ones, zeros, sent, MPI_BOTTOM, ones, zeros, received, comm,
                   &request);
    WAIT(&request);
    for (int i = 0; i < size; i++) {
        EXPECT(b[i] == i);
        MPI_Type_free(&sent[i]);
        MPI_Type_free(&received[i]);
    }
}

/* The bytes between the members of MPI_SHORT_INT are not its own. */
CASE(padding)
{
    struct {
        short value;
        short other;
        int index;
    } pair = {0};
    MPI_Request request;

    MPI_Issend(&pair, 1, MPI_SHORT_INT, NEXT, 0, comm, &request);
    pair.other++;
    RECEIVE(b, 1, MPI_SHORT_INT, PREVIOUS);
    WAIT(&request);
}

/* No rank knows who sends to it, and all end by a barrier that they only poll. */
CASE(sparse_exchange)
{
    MPI_Request sends[2], barrier = MPI_REQUEST_NULL;
    int sent = 0, done = 0, found, received = 0;
    MPI_Status status;

    for (int i = 0; i < 2; i++)
        MPI_Issend(a, 1 + i, MPI_INT, i ? NEXT : rank, i, comm, &sends[i]);
    while (!done) {
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &status);
        if (found)
            MPI_Recv(b, 2, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, comm, &status);
        received += found;
        if (sent) {
            MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
            continue;
        }
        MPI_Testall(2, sends, &sent, MPI_STATUSES_IGNORE);
        if (sent)
            MPI_Ibarrier(comm, &barrier);
    }
    EXPECT(received == 2);
}

CASE(reused_buffer)
{
    static char room[sizeof(int) + MPI_BSEND_OVERHEAD];
    MPI_Request request;
    void *detached;
    int bytes;

    MPI_Bsend_init(a, 1, MPI_INT, NEXT, 0, comm, &request);
    for (int i = 0; i < 3; i++) {
        MPI_Buffer_attach(room, sizeof(room));
        MPI_Start(&request);
        WAIT(&request);
        RECEIVE(a, 1, MPI_INT, PREVIOUS);
        MPI_Buffer_detach(&detached, &bytes);
    }
    MPI_Request_free(&request);
}

CASE(overlapping_groups)
{
    MPI_Group all, others;
    MPI_Comm pair;

    MPI_Comm_group(comm, &all);
    for (int out = 0; out < size; out++) {
        if (out == rank)
            continue;
        MPI_Group_excl(all, 1, &out, &others);
        MPI_Comm_create_group(comm, others, 0, &pair);
        MPI_Scan(a, b, 1 + out, MPI_INT, MPI_BOR, pair);
        MPI_Comm_free(&pair);
        MPI_Group_free(&others);
    }
    MPI_Group_free(&all);
}

CASE(windows)
{
    MPI_Request requests[2];
    MPI_Win window;
    int *base;

    MPI_Win_allocate(8, 4, MPI_INFO_NULL, comm, &base, &window);
    MPI_Win_lock_all(0, window);
    MPI_Rput(a, 1, MPI_INT, NEXT, 0, 1, MPI_INT, window, &requests[0]);
    MPI_Rget(b, 1, MPI_INT, MPI_PROC_NULL, 1, 1, MPI_INT, window, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
