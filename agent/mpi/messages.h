/* Point-to-point messages, and the records of blocking calls. */
#pragma once

#include "agent/mpi/call.h"

ALWAYS_INLINE struct transfer message_outgoing(int count, MPI_Datatype type, int destination,
                                               int tag, MPI_Comm comm)
{
    uint32_t id = RARELY(destination < 0 || tag < 0) ? 0 : comm_id(comm);

    return (struct transfer){.kind = id ? TRANSFER_SEND : TRANSFER_NONE,
                             .comm = id,
                             .peer = (uint32_t)destination,
                             .tag = (uint32_t)tag,
                             .sent = abi_bytes(count, type)};
}

ALWAYS_INLINE struct transfer message_incoming(int source, MPI_Comm comm)
{
    uint32_t id = RARELY(source == MPI_PROC_NULL) ? 0 : comm_id(comm);

    return (struct transfer){.kind = id ? TRANSFER_RECEIVE : TRANSFER_NONE, .comm = id};
}

/* A matched probe's receive is not told the communicator, so it is kept from one to the other. */
void message_matched(struct call *call, struct transfer incoming, MPI_Message message);
struct transfer message_take(const MPI_Message *message);

/* A send is recorded before it is made: its sender may be killed once it has been received. */
ALWAYS_INLINE void transfer_begin(struct call *call, struct transfer transfer)
{
    if (transfer.kind == TRANSFER_SEND)
        call->premature =
            PUT_AT_ENTRY(call, LOG_SEND, transfer.comm, transfer.peer, transfer.tag, transfer.sent);
    else if (transfer.kind == TRANSFER_COLLECTIVE)
        call->premature = PUT_AT_ENTRY(call, LOG_COLLECTIVE, transfer.comm, transfer.peer,
                                       transfer.tag, transfer.sent, transfer.received);
    call->transfer = transfer;
}

ALWAYS_INLINE void transfer_received(struct call *call, const MPI_Status *status)
{
    if (call->transfer.kind != TRANSFER_RECEIVE)
        return;
    if (RARELY(call->transfer.matched))
        PUT_AT_RETURN(call, LOG_RECEIVE, call->transfer.comm, (uint32_t)status->MPI_SOURCE,
                      (uint32_t)status->MPI_TAG, abi_status_bytes(status), call->transfer.matched);
    else
        PUT_AT_RETURN(call, LOG_RECEIVE, call->transfer.comm, (uint32_t)status->MPI_SOURCE,
                      (uint32_t)status->MPI_TAG, abi_status_bytes(status));
}
