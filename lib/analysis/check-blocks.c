/* Compares what each member of a collective gives to a peer with what that peer expects. */
#include "analysis/check-replay.h"
#include "analysis/check-texts.h"

/* Blocks are read in their order, and the last stands for any that follow. */
struct blocks {
    struct reader unread;
    int next;
    struct check_block block;
};

static bool block_for(struct blocks *blocks, const struct operation *peer,
                      const struct operation *own)
{
    int index = peer->comm->index - own->comm->first_peer;

    for (; blocks->next <= index && reader_left(&blocks->unread) > 0 && !blocks->unread.failed;
         blocks->next++) {
        blocks->block.count = reader_signed(&blocks->unread);
        blocks->block.type = reader_signed(&blocks->unread);
    }
    return blocks->next > 0;
}

static bool is_uniform(struct reader blocks)
{
    reader_varint(&blocks);
    reader_varint(&blocks);
    return blocks.failed || reader_left(&blocks) == 0;
}

struct exchange {
    struct blocks sent;
    struct blocks received;
};

static void compare_pair(struct replay *replay, const struct gathering *gathering,
                         struct exchange *all, int from, int to)
{
    const struct operation *sender = gathering->parts[from], *receiver = gathering->parts[to];
    AUTO(buf_free) struct buf difference = {0};
    struct buf text = {0};
    enum check_fit fit;

    if (!sender || !receiver || to < sender->comm->first_peer ||
        to >= sender->comm->first_peer + sender->comm->peers ||
        !block_for(&all[from].sent, receiver, sender) ||
        !block_for(&all[to].received, sender, receiver))
        return;
    fit = check_types_compare(&sender->owner->log->types, all[from].sent.block,
                              &receiver->owner->log->types, all[to].received.block, &difference);
    if (fit == CHECK_FITS_EXACTLY)
        return;
    buf_printf(&text, "in %s, rank %d gives ", name_of(side_of(sender)), sender->owner->log->rank);
    check_tell_block(sender->owner->log, all[from].sent.block, &text);
    buf_printf(&text, ", and rank %d expects ", receiver->owner->log->rank);
    check_tell_block(receiver->owner->log, all[to].received.block, &text);
    if (difference.data)
        buf_printf(&text, ": %s", (const char *)difference.data);
    collectives_report(replay, fit == CHECK_OTHER_TYPES ? CHECK_COLLECTIVE_TYPES : CHECK_SIZE,
                       side_of(sender), side_of(receiver), &text);
    if (gathering->missing == 0)
        gathering_doom(replay, gathering,
                       fit == CHECK_OTHER_TYPES ? CHECK_COLLECTIVE_TYPES : CHECK_SIZE);
}

/* Where all blocks are alike, it is enough to compare each member with one of its peers. */
static void compare_all(struct replay *replay, const struct gathering *gathering,
                        struct exchange *all, bool uniform)
{
    const struct group *group = gathering->group;
    int anchors[] = {0, group->first_size};

    for (size_t side = 0; side < COUNT_OF(anchors); side++) {
        while (anchors[side] < group->size && !gathering->parts[anchors[side]])
            anchors[side]++;
    }
    for (int i = 0; i < group->size; i++) {
        for (int k = 0; !uniform && k < group->size; k++)
            compare_pair(replay, gathering, all, i, k);
        for (size_t side = 0; uniform && side < COUNT_OF(anchors); side++) {
            if (anchors[side] == group->size)
                continue;
            compare_pair(replay, gathering, all, anchors[side], i);
            compare_pair(replay, gathering, all, i, anchors[side]);
        }
    }
}

void blocks_compare(struct replay *replay, const struct gathering *gathering)
{
    int size = gathering->group->size;
    AUTO_FREE struct exchange *all = calloc((size_t)size, sizeof(*all));
    enum check_pattern pattern = CHECK_NO_DATA;
    int64_t root = UNSAID;
    bool uniform = true;

    replay->failed |= !all;
    for (int i = 0; all && i < size; i++) {
        const struct operation *part = gathering->parts[i];

        if (!part)
            continue;
        all[i].sent.unread = part->posted.sent;
        all[i].received.unread = part->posted.received;
        uniform &= is_uniform(part->posted.sent) && is_uniform(part->posted.received);
        pattern = part->posted.pattern;
        root = MAX(root, collectives_root(part));
    }
    if (pattern == CHECK_TO_ALL)
        compare_all(replay, gathering, all, uniform);
    for (int i = 0; root != UNSAID && pattern != CHECK_TO_ALL && i < size; i++)
        compare_pair(replay, gathering, all, pattern == CHECK_TO_ROOT ? i : (int)root,
                     pattern == CHECK_TO_ROOT ? (int)root : i);
}
