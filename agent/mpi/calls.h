/*
 * The table of MPI calls, from which the wrappers and the regions are made.
 *
 * A row is X(name, shape, role, awaits, before, after, (type, parameter)...). The shapes are in
 * wrappers.c. The next three are expressions that may use the parameters and `call`. `awaits` tells
 * the daemon whom the call waits for. The others run only while there is a trace, and `after` only
 * if the call took effect.
 *
 * A row has all of its call's parameters, named by their meaning, so other work on the calls, such
 * as checking them, can be another expansion of the table.
 */
#pragma once

#include "agent/mpi/calls-files.h"
#include "agent/mpi/calls-windows.h"

// clang-format off
#define NOTHING (void)0
#define NOBODY (void)0
#define PEER(peer, tag) call_awaits(call, comm, peer, tag)
#define ANYBODY PEER(-1, -1)

#define COMM (MPI_Comm, comm)
#define NEW_COMM (MPI_Comm *, made)
#define REQUEST (MPI_Request *, request)
#define REQUESTS (int, count), (MPI_Request *, requests)
#define STATUS (MPI_Status *, status)
#define STATUSES (MPI_Status *, statuses)
#define FLAG (int *, flag)
#define BUFFER (void *, buffer), (int, count), (MPI_Datatype, type)
#define DESTINATION (int, destination), (int, tag)
#define SOURCE (int, source), (int, wanted_tag)
#define SEND (const void *, from), (int, send_count), (MPI_Datatype, send_type)
#define SEND_V (const void *, from), (const int *, send_counts), (const int *, send_offsets), \
    (MPI_Datatype, send_type)
#define SEND_W(offset) (const void *, from), (const int *, send_counts), \
    (const offset *, send_offsets), (const MPI_Datatype *, send_types)
#define RECEIVE (void *, to), (int, receive_count), (MPI_Datatype, receive_type)
#define RECEIVE_V (void *, to), (const int *, receive_counts), (const int *, receive_offsets), \
    (MPI_Datatype, receive_type)
#define RECEIVE_W(offset) (void *, to), (const int *, receive_counts), \
    (const offset *, receive_offsets), (const MPI_Datatype *, receive_types)
#define REDUCE (const void *, from), (void *, to), (int, count), (MPI_Datatype, type), (MPI_Op, op)
#define ROOT (int, root)

#define SENDER PEER(source, wanted_tag)
#define OUTGOING message_outgoing(send_count, send_type, destination, tag, comm)
#define INCOMING message_incoming(source, comm)

#define SEND_MODE(X, blocking, immediate) \
    X(blocking, CALL, POINT_TO_POINT, PEER(destination, tag), transfer_begin(call, OUTGOING), \
      NOTHING, SEND, DESTINATION, COMM) \
    X(immediate, CALL, POINT_TO_POINT, PEER(destination, tag), request_post(call, OUTGOING), \
      request_posted(call, *request), SEND, DESTINATION, COMM, REQUEST) \
    X(blocking##_init, CALL, POINT_TO_POINT, NOBODY, NOTHING, request_persist(OUTGOING, *request), \
      SEND, DESTINATION, COMM, REQUEST)

#define BLOCKING_RECEIVE(X, name, awaits, before, ...) \
    X(name, CALL, POINT_TO_POINT, awaits, (before, status = call_status(call, status)), \
      transfer_received(call, status), __VA_ARGS__, STATUS)

#define POINT_TO_POINT_CALLS(X) \
    SEND_MODE(X, Send, Isend) \
    SEND_MODE(X, Bsend, Ibsend) \
    SEND_MODE(X, Ssend, Issend) \
    SEND_MODE(X, Rsend, Irsend) \
    BLOCKING_RECEIVE(X, Recv, SENDER, transfer_begin(call, INCOMING), BUFFER, SOURCE, COMM) \
    BLOCKING_RECEIVE(X, Mrecv, NOBODY, transfer_begin(call, message_take(message)), \
      BUFFER, (MPI_Message *, message)) \
    BLOCKING_RECEIVE(X, Sendrecv, SENDER, \
      (transfer_begin(call, OUTGOING), transfer_begin(call, INCOMING)), \
      SEND, DESTINATION, RECEIVE, SOURCE, COMM) \
    BLOCKING_RECEIVE(X, Sendrecv_replace, SENDER, \
      (transfer_begin(call, message_outgoing(count, type, destination, tag, comm)), \
       transfer_begin(call, INCOMING)), BUFFER, DESTINATION, SOURCE, COMM) \
    X(Irecv, CALL, POINT_TO_POINT, SENDER, request_post(call, INCOMING), \
      request_posted(call, *request), BUFFER, SOURCE, COMM, REQUEST) \
    X(Imrecv, CALL, POINT_TO_POINT, NOBODY, request_post(call, message_take(message)), \
      request_posted(call, *request), BUFFER, (MPI_Message *, message), REQUEST) \
    X(Recv_init, CALL, POINT_TO_POINT, NOBODY, NOTHING, request_persist(INCOMING, *request), \
      BUFFER, SOURCE, COMM, REQUEST) \
    X(Probe, CALL, POINT_TO_POINT, SENDER, NOTHING, NOTHING, SOURCE, COMM, STATUS) \
    X(Iprobe, POLL, POINT_TO_POINT, NOBODY, NOTHING, *flag ? call_announce(call) : NOTHING, \
      SOURCE, COMM, FLAG, STATUS) \
    X(Mprobe, CALL, POINT_TO_POINT, SENDER, NOTHING, message_matched(call, INCOMING, *message), \
      SOURCE, COMM, (MPI_Message *, message), STATUS) \
    X(Improbe, POLL, POINT_TO_POINT, NOBODY, NOTHING, \
      *flag ? message_matched(call, INCOMING, *message) : NOTHING, \
      SOURCE, COMM, FLAG, (MPI_Message *, message), STATUS) \
    X(Buffer_attach, CALL, FUNCTION, NOBODY, NOTHING, NOTHING, (void *, buffer), (int, size)) \
    X(Buffer_detach, CALL, FUNCTION, NOBODY, NOTHING, NOTHING, (void *, buffer), (int *, size))

#define WATCH_ANY(count, requests) status = requests_watch_any(call, count, requests, status)
#define WATCH_ALL statuses = requests_watch_all(call, count, requests, statuses)
#define THEIR_PEER requests_await(call, count, requests)
#define SOME (int *, done), (int *, indices), STATUSES

#define REQUEST_CALLS(X) \
    X(Wait, CALL, POINT_TO_POINT, requests_await(call, 1, request), WATCH_ANY(1, request), \
      request_done(call, 0, status), REQUEST, STATUS) \
    X(Test, POLL, POINT_TO_POINT, NOBODY, WATCH_ANY(1, request), \
      *flag ? request_done(call, 0, status) : NOTHING, REQUEST, FLAG, STATUS) \
    X(Waitany, CALL, POINT_TO_POINT, THEIR_PEER, WATCH_ANY(count, requests), \
      request_done(call, *index, status), REQUESTS, (int *, index), STATUS) \
    X(Testany, POLL, POINT_TO_POINT, NOBODY, WATCH_ANY(count, requests), \
      *flag ? request_done(call, *index, status) : NOTHING, \
      REQUESTS, (int *, index), FLAG, STATUS) \
    X(Waitall, CALL, POINT_TO_POINT, THEIR_PEER, WATCH_ALL, \
      requests_all_waited(call, requests, statuses), REQUESTS, STATUSES) \
    X(Testall, POLL, POINT_TO_POINT, NOBODY, WATCH_ALL, \
      *flag ? requests_done(call, &count, NULL, statuses) : NOTHING, REQUESTS, FLAG, STATUSES) \
    X(Waitsome, CALL, POINT_TO_POINT, THEIR_PEER, WATCH_ALL, \
      requests_done(call, done, indices, statuses), REQUESTS, SOME) \
    X(Testsome, POLL, POINT_TO_POINT, NOBODY, WATCH_ALL, \
      requests_done(call, done, indices, statuses), REQUESTS, SOME) \
    X(Request_get_status, POLL, POINT_TO_POINT, NOBODY, NOTHING, \
      *flag && request != MPI_REQUEST_NULL ? call_announce(call) : NOTHING, \
      (MPI_Request, request), FLAG, STATUS) \
    X(Start, CALL, POINT_TO_POINT, NOBODY, requests_watch(call, 1, request), \
      requests_started(call, request), REQUEST) \
    X(Startall, CALL, POINT_TO_POINT, NOBODY, requests_watch(call, count, requests), \
      requests_started(call, requests), REQUESTS) \
    X(Cancel, CALL, POINT_TO_POINT, NOBODY, NOTHING, NOTHING, REQUEST) \
    X(Request_free, CALL, POINT_TO_POINT, NOBODY, requests_watch(call, 1, request), \
      request_freed(call), REQUEST)

#define AWAITS_ONE_TO_ALL PEER(root, -1)
#define AWAITS_ALL_TO_ONE PEER(root, -1)
#define AWAITS_ALL_TO_ALL ANYBODY
#define AWAITS_BARRIER ANYBODY
#define AWAITS_COLLECTIVE ANYBODY

#define COLLECTIVE(X, blocking, immediate, role, transfer, ...) \
    X(blocking, CALL, role, AWAITS_##role, transfer_begin(call, transfer), NOTHING, __VA_ARGS__) \
    X(immediate, CALL, role, NOBODY, request_post(call, transfer), request_posted(call, *request), \
      __VA_ARGS__, REQUEST)

/* The blocks of a buffer: all alike, each with its count, or with its type too. */
#define ALIKE(side) ((struct blocks){.count = side##_count, .type = side##_type})
#define COUNTED(side) ((struct blocks){.counts = side##_counts, .type = side##_type})
#define TYPED(side) ((struct blocks){.counts = side##_counts, .types = side##_types})

#define COLLECTIVE_CALLS(X) \
    COLLECTIVE(X, Barrier, Ibarrier, BARRIER, collective_barrier(comm), COMM) \
    COLLECTIVE(X, Bcast, Ibcast, ONE_TO_ALL, collective_bcast(count, type, root, comm), \
      BUFFER, ROOT, COMM) \
    COLLECTIVE(X, Gather, Igather, ALL_TO_ONE, \
      collective_gather(LOG_GATHER, from, ALIKE(send), ALIKE(receive), root, comm), \
      SEND, RECEIVE, ROOT, COMM) \
    COLLECTIVE(X, Gatherv, Igatherv, ALL_TO_ONE, \
      collective_gather(LOG_GATHERV, from, ALIKE(send), COUNTED(receive), root, comm), \
      SEND, RECEIVE_V, ROOT, COMM) \
    COLLECTIVE(X, Scatter, Iscatter, ONE_TO_ALL, \
      collective_scatter(LOG_SCATTER, to, ALIKE(send), ALIKE(receive), root, comm), \
      SEND, RECEIVE, ROOT, COMM) \
    COLLECTIVE(X, Scatterv, Iscatterv, ONE_TO_ALL, \
      collective_scatter(LOG_SCATTERV, to, COUNTED(send), ALIKE(receive), root, comm), \
      SEND_V, RECEIVE, ROOT, COMM) \
    COLLECTIVE(X, Allgather, Iallgather, ALL_TO_ALL, \
      collective_allgather(LOG_ALLGATHER, from, ALIKE(send), ALIKE(receive), comm), \
      SEND, RECEIVE, COMM) \
    COLLECTIVE(X, Allgatherv, Iallgatherv, ALL_TO_ALL, \
      collective_allgather(LOG_ALLGATHERV, from, ALIKE(send), COUNTED(receive), comm), \
      SEND, RECEIVE_V, COMM) \
    COLLECTIVE(X, Alltoall, Ialltoall, ALL_TO_ALL, \
      collective_alltoall(LOG_ALLTOALL, from, ALIKE(send), ALIKE(receive), comm), \
      SEND, RECEIVE, COMM) \
    COLLECTIVE(X, Alltoallv, Ialltoallv, ALL_TO_ALL, \
      collective_alltoall(LOG_ALLTOALLV, from, COUNTED(send), COUNTED(receive), comm), \
      SEND_V, RECEIVE_V, COMM) \
    COLLECTIVE(X, Alltoallw, Ialltoallw, ALL_TO_ALL, \
      collective_alltoall(LOG_ALLTOALLW, from, TYPED(send), TYPED(receive), comm), \
      SEND_W(int), RECEIVE_W(int), COMM) \
    COLLECTIVE(X, Reduce, Ireduce, ALL_TO_ONE, collective_reduce(count, type, root, comm), \
      REDUCE, ROOT, COMM) \
    COLLECTIVE(X, Allreduce, Iallreduce, ALL_TO_ALL, \
      collective_allreduce(LOG_ALLREDUCE, count, type, comm), REDUCE, COMM) \
    COLLECTIVE(X, Scan, Iscan, COLLECTIVE, collective_allreduce(LOG_SCAN, count, type, comm), \
      REDUCE, COMM) \
    COLLECTIVE(X, Exscan, Iexscan, COLLECTIVE, \
      collective_allreduce(LOG_EXSCAN, count, type, comm), REDUCE, COMM) \
    COLLECTIVE(X, Reduce_scatter, Ireduce_scatter, ALL_TO_ALL, \
      collective_reduce_scatter(LOG_REDUCE_SCATTER, COUNTED(receive), comm), \
      (const void *, from), (void *, to), (const int *, receive_counts), \
      (MPI_Datatype, receive_type), (MPI_Op, op), COMM) \
    COLLECTIVE(X, Reduce_scatter_block, Ireduce_scatter_block, ALL_TO_ALL, \
      collective_reduce_scatter(LOG_REDUCE_SCATTER_BLOCK, ALIKE(receive), comm), \
      (const void *, from), RECEIVE, (MPI_Op, op), COMM) \
    COLLECTIVE(X, Neighbor_allgather, Ineighbor_allgather, COLLECTIVE, \
      collective_neighbors(LOG_ALLGATHER, ALIKE(send), ALIKE(receive), comm), \
      SEND, RECEIVE, COMM) \
    COLLECTIVE(X, Neighbor_allgatherv, Ineighbor_allgatherv, COLLECTIVE, \
      collective_neighbors(LOG_ALLGATHERV, ALIKE(send), COUNTED(receive), comm), \
      SEND, RECEIVE_V, COMM) \
    COLLECTIVE(X, Neighbor_alltoall, Ineighbor_alltoall, COLLECTIVE, \
      collective_neighbors(LOG_ALLTOALL, ALIKE(send), ALIKE(receive), comm), \
      SEND, RECEIVE, COMM) \
    COLLECTIVE(X, Neighbor_alltoallv, Ineighbor_alltoallv, COLLECTIVE, \
      collective_neighbors(LOG_ALLTOALLV, COUNTED(send), COUNTED(receive), comm), \
      SEND_V, RECEIVE_V, COMM) \
    COLLECTIVE(X, Neighbor_alltoallw, Ineighbor_alltoallw, COLLECTIVE, \
      collective_neighbors(LOG_ALLTOALLW, TYPED(send), TYPED(receive), comm), \
      SEND_W(MPI_Aint), RECEIVE_W(MPI_Aint), COMM)

#define CONSTRUCTOR(X, name, verb, ...) \
    X(name, CALL, COLLECTIVE, ANYBODY, NOTHING, comm_derived(verb, comm, 0, *made, *made), \
      COMM, __VA_ARGS__)
#define JOINER(X, name, verb, parent, ...) \
    X(name, CALL, COLLECTIVE, NOBODY, NOTHING, comm_joined(verb, parent, *made), __VA_ARGS__)
#define INFO (MPI_Info, info)
#define REORDER (int, reorder)

#define COMM_CALLS(X) \
    CONSTRUCTOR(X, Comm_dup, "DUP", NEW_COMM) \
    CONSTRUCTOR(X, Comm_dup_with_info, "DUP", INFO, NEW_COMM) \
    CONSTRUCTOR(X, Comm_create, "CREATE", (MPI_Group, group), NEW_COMM) \
    CONSTRUCTOR(X, Comm_split, "SPLIT", (int, colour), (int, key), NEW_COMM) \
    CONSTRUCTOR(X, Comm_split_type, "SPLIT_TYPE", (int, kind), (int, key), INFO, NEW_COMM) \
    CONSTRUCTOR(X, Intercomm_merge, "MERGE", (int, high), NEW_COMM) \
    CONSTRUCTOR(X, Cart_create, "CART_CREATE", (int, dimensions), (const int *, sizes), \
      (const int *, periodic), REORDER, NEW_COMM) \
    CONSTRUCTOR(X, Cart_sub, "CART_SUB", (const int *, kept), NEW_COMM) \
    CONSTRUCTOR(X, Graph_create, "GRAPH_CREATE", (int, nodes), (const int *, index), \
      (const int *, edges), REORDER, NEW_COMM) \
    CONSTRUCTOR(X, Dist_graph_create, "DIST_GRAPH_CREATE", (int, count), (const int *, sources), \
      (const int *, degrees), (const int *, targets), (const int *, weights), INFO, REORDER, \
      NEW_COMM) \
    CONSTRUCTOR(X, Dist_graph_create_adjacent, "DIST_GRAPH_CREATE", (int, in), \
      (const int *, sources), (const int *, source_weights), (int, out), (const int *, targets), \
      (const int *, target_weights), INFO, REORDER, NEW_COMM) \
    X(Comm_idup, CALL, COLLECTIVE, NOBODY, NOTHING, comm_derived("DUP", comm, 0, *made, comm), \
      COMM, NEW_COMM, REQUEST) \
    X(Comm_create_group, CALL, COLLECTIVE, NOBODY, NOTHING, \
      comm_derived("CREATE_GROUP", comm, tag, *made, *made), \
      COMM, (MPI_Group, group), (int, tag), NEW_COMM) \
    JOINER(X, Intercomm_create, "INTERCOMM_CREATE", comm, COMM, (int, leader), \
      (MPI_Comm, bridge), (int, remote_leader), (int, tag), NEW_COMM) \
    JOINER(X, Comm_accept, "CONNECT", comm, (const char *, port), INFO, ROOT, COMM, NEW_COMM) \
    JOINER(X, Comm_connect, "CONNECT", comm, (const char *, port), INFO, ROOT, COMM, NEW_COMM) \
    JOINER(X, Comm_join, "JOIN", MPI_COMM_SELF, (int, socket), NEW_COMM) \
    JOINER(X, Comm_spawn, "SPAWN", comm, (const char *, command), (char **, arguments), \
      (int, most), INFO, ROOT, COMM, NEW_COMM, (int *, codes)) \
    JOINER(X, Comm_spawn_multiple, "SPAWN", comm, (int, count), (char **, commands), \
      (char ***, arguments), (const int *, most), (const MPI_Info *, infos), ROOT, COMM, \
      NEW_COMM, (int *, codes)) \
    X(Comm_set_name, CALL, FUNCTION, NOBODY, NOTHING, comm_named(comm, name), COMM, \
      (const char *, name)) \
    X(Comm_free, CALL, COLLECTIVE, NOBODY, comm_forget(comm), NOTHING, (MPI_Comm *, comm)) \
    X(Comm_disconnect, CALL, COLLECTIVE, NOBODY, comm_forget(comm), NOTHING, (MPI_Comm *, comm))

#define AGENT_CALLS(X) \
    X(Init, INIT, FUNCTION, NOBODY, NOTHING, NOTHING, (int *, argc), (char ***, argv)) \
    X(Init_thread, INIT, FUNCTION, NOBODY, NOTHING, NOTHING, (int *, argc), (char ***, argv), \
      (int, wanted), (int *, provided)) \
    X(Finalize, FINALIZE, FUNCTION, NOBODY, NOTHING, NOTHING, ) \
    X(Abort, ABORT, FUNCTION, NOBODY, NOTHING, NOTHING, COMM, (int, code)) \
    POINT_TO_POINT_CALLS(X) \
    REQUEST_CALLS(X) \
    COLLECTIVE_CALLS(X) \
    COMM_CALLS(X) \
    WINDOW_CALLS(X) \
    FILE_CALLS(X)
// clang-format on

enum call_id {
#define CALL_ID(name, ...) CALL_##name,
    AGENT_CALLS(CALL_ID) CALL_COUNT
#undef CALL_ID
};
