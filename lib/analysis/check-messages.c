/* Pairs sends with receives. Those of one envelope pair in their order, whatever the timing. */
#include "analysis/check-replay.h"
#include "analysis/check-texts.h"

/* It holds either sends, or receives and probes, and is dropped when it is empty. */
struct channel {
    uint64_t key;
    struct operation *first;
    struct operation *last;
};

static bool is_send(const struct operation *operation)
{
    return operation->posted.step == CHECK_SEND;
}

static void compare(struct replay *replay, const struct operation *send,
                    const struct operation *receive)
{
    const struct check_log *sender = send->owner->log, *receiver = receive->owner->log;
    const struct reader *filled = check_log_ending(receiver, receive->posted.id, CHECK_FILLED);
    struct check_side sides[] = {side_of(send), side_of(receive)};
    struct check_block room = receive->posted.block;
    AUTO(buf_free) struct buf difference = {0};
    AUTO(buf_free) struct buf text = {0};
    enum check_fit fit;

    if (filled) {
        struct reader fields = *filled;
        struct check_note note;

        room.count = reader_signed(&fields);
        room.type = reader_signed(&fields);
        sides[1].note = fields;
        if (!check_next_note(receiver, &fields, &note))
            return;
    }
    if (room.type == 0 || check_log_races(sender, &send->posted) ||
        check_log_races(receiver, &receive->posted))
        return;
    fit = check_types_compare(&sender->types, send->posted.block, &receiver->types, room,
                              &difference);
    if (fit == CHECK_FITS_EXACTLY || fit == CHECK_FITS_WITHIN)
        return;
    buf_printf(&text, "rank %d sends ", sender->rank);
    check_tell_block(sender, send->posted.block, &text);
    buf_printf(&text, ", and rank %d receives ", receiver->rank);
    check_tell_block(receiver, room, &text);
    buf_printf(&text, ": %s",
               difference.data ? (char *)difference.data : "the message is too long");
    replay->failed |= text.failed;
    if (!text.failed)
        check_errors_add(replay->errors, CHECK_MESSAGE_TYPES, sides, 2, "%s", (char *)text.data);
}

/* Gives false once the channel is gone. */
static bool complete_first(struct replay *replay, struct channel *channel)
{
    struct operation *first = channel->first;

    channel->first = first->next;
    replay_complete(replay, first);
    if (channel->first)
        return true;
    free(map_remove(&replay->channels, channel->key));
    return false;
}

static uint64_t key_of(const struct operation *operation, int64_t tag)
{
    uint64_t own = (uint64_t)operation->owner->log->rank, peer = (uint64_t)operation->peer;

    return hash_number(hash_number(operation->comm->group->key, (uint64_t)tag),
                       is_send(operation) ? own << 32 | peer : peer << 32 | own);
}

static void enqueue(struct replay *replay, struct channel *channel, uint64_t key,
                    struct operation *operation)
{
    if (channel) {
        channel->last = channel->last->next = operation;
        return;
    }
    channel = malloc(sizeof(*channel));
    if (channel && map_put(&replay->channels, key, channel) == 0) {
        *channel = (struct channel){key, operation, operation};
        return;
    }
    free(channel);
    replay->failed = true;
}

static void match(struct replay *replay, struct operation *operation, uint64_t key)
{
    struct channel *channel = map_get(&replay->channels, key);

    while (channel && is_send(operation) && channel->first->posted.step == CHECK_PROBE)
        channel = complete_first(replay, channel) ? channel : NULL;
    if (!channel || is_send(channel->first) == is_send(operation)) {
        enqueue(replay, channel, key, operation);
        return;
    }
    if (operation->posted.step != CHECK_PROBE) {
        compare(replay, is_send(operation) ? operation : channel->first,
                is_send(operation) ? channel->first : operation);
        complete_first(replay, channel);
    }
    replay_complete(replay, operation);
}

void messages_post(struct replay *replay, struct operation *operation)
{
    const struct check_log *log = operation->owner->log;
    const struct check_comm *comm = operation->comm;
    int64_t peer = operation->posted.peer, tag = operation->posted.tag;
    const struct reader *matched = peer == CHECK_ANY || tag == CHECK_ANY
                                       ? check_log_ending(log, operation->posted.id, CHECK_MATCHED)
                                       : NULL;

    if (matched) {
        struct reader fields = *matched;

        peer = reader_signed(&fields);
        tag = reader_signed(&fields);
    }
    operation->unsure = check_log_ending(log, operation->posted.id, CHECK_UNSURE);
    operation->peer = -1;
    if (matched || peer == CHECK_ANY || tag == CHECK_ANY || operation->unsure)
        replay->failed |=
            map_put(&operation->owner->open, (uint64_t)operation->posted.id, operation) < 0;
    if (!is_send(operation) && (peer == CHECK_ANY || tag == CHECK_ANY || operation->unsure))
        return;
    if (peer >= 0 && peer < comm->peers)
        operation->peer = (int)comm->group->members[comm->first_peer + peer];
    if (operation->peer < 0 || operation->unsure || replay->players[operation->peer].absent)
        replay_complete(replay, operation);
    else
        match(replay, operation, key_of(operation, tag));
}

bool messages_accept(const struct operation *receive, const struct operation *send)
{
    const struct check_operation *wanted = &receive->posted;

    return (wanted->step == CHECK_RECEIVE || wanted->step == CHECK_PROBE) && is_send(send) &&
           send->peer == receive->owner->log->rank && send->comm->group == receive->comm->group &&
           (wanted->peer == CHECK_ANY ||
            wanted->peer == send->comm->index - receive->comm->first_peer) &&
           (wanted->tag == CHECK_ANY || wanted->tag == send->posted.tag);
}

static void match_leftover(struct replay *replay, struct operation *receive)
{
    struct channel *chosen = NULL;
    size_t position = 0, candidates = 0;

    for (struct channel *channel; (channel = map_next(&replay->channels, &position));) {
        if (!messages_accept(receive, channel->first))
            continue;
        candidates++;
        if (!chosen || channel->first->posted.id < chosen->first->posted.id)
            chosen = channel;
    }
    if (!chosen)
        return;
    if (candidates == 1 && !receive->unsure)
        compare(replay, chosen->first, receive);
    if (receive->posted.step != CHECK_PROBE)
        complete_first(replay, chosen);
    replay_complete(replay, receive);
}

static int compare_order(const void *left, const void *right)
{
    const struct operation *a = *(struct operation *const *)left;
    const struct operation *b = *(struct operation *const *)right;

    return ORDER(a->posted.id, b->posted.id);
}

static void match_wildcard(struct replay *replay, struct operation *operation)
{
    if (operation->peer < 0 && !operation->gathering)
        match_leftover(replay, operation);
}

static void report_pending(struct replay *replay, struct operation *send)
{
    const struct player *receiver = is_send(send) ? &replay->players[send->peer] : NULL;

    if (receiver && receiver->log->finalizing.at && !receiver->absent)
        check_errors_add(
            replay->errors, CHECK_PENDING,
            (struct check_side[]){side_of(send), {receiver->log, receiver->log->finalizing, false}},
            2, "rank %d sent a message with tag %" PRId64 ", which rank %d never received",
            send->owner->log->rank, send->posted.tag, send->peer);
}

/* `visit` may complete the operation that it is given, and others' sends. */
static void visit_in_order(struct replay *replay,
                           void (*visit)(struct replay *, struct operation *), bool sends)
{
    for (int rank = 0; rank < replay->size; rank++) {
        const struct map *operations = &replay->players[rank].operations;
        ARRAY(struct operation *) list = {0};
        size_t position = 0;

        replay->failed |= array_reserve(&list, operations->count) < 0;
        for (struct operation *one; !replay->failed && (one = map_next(operations, &position));) {
            if (is_send(one) == sends)
                list.items[list.count++] = one;
        }
        array_sort(&list, compare_order);
        for (size_t i = 0; i < list.count; i++)
            visit(replay, list.items[i]);
        free(list.items);
    }
}

void messages_finish(struct replay *replay)
{
    visit_in_order(replay, match_wildcard, false);
    visit_in_order(replay, report_pending, true);
}

void messages_free(struct replay *replay)
{
    size_t position = 0;

    for (void *channel; (channel = map_next(&replay->channels, &position));)
        free(channel);
    map_free(&replay->channels);
}
