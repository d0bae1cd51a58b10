/* Moves each rank through its records until it has to wait. */
#include "analysis/check-replay.h"

static void wake(struct replay *replay, struct player *player)
{
    if (player->queued)
        return;
    player->queued = true;
    player->next_queued = replay->queue;
    replay->queue = player;
}

void replay_complete(struct replay *replay, struct operation *operation)
{
    struct player *owner = operation->owner;

    owner->buffered -= operation->posted.buffered;
    map_remove(&owner->open, (uint64_t)operation->posted.id);
    free(map_remove(&owner->operations, (uint64_t)operation->posted.id));
    wake(replay, owner);
}

/* One that could never fit has been reported by its rank. */
static void take_room(struct player *player, struct check_operation *send)
{
    if (send->buffered <= 0 || send->buffered > send->attached || send->attached > INT32_MAX) {
        send->buffered = 0;
        return;
    }
    player->buffered += send->buffered;
    player->attached = send->attached;
}

static void post(struct replay *replay, struct player *player, struct reader note,
                 const struct check_operation *posted)
{
    struct check_comm *comm = CHECK_NUMBERED(player->log->comms, posted->comm);
    struct operation *operation;

    if (!comm || !comm->group || check_log_ending(player->log, posted->id, CHECK_VOID) ||
        map_get(&player->operations, (uint64_t)posted->id))
        return;
    operation = malloc(sizeof(*operation));
    if (!operation || map_put(&player->operations, (uint64_t)posted->id, operation) < 0) {
        free(operation);
        replay->failed = true;
        return;
    }
    *operation = (struct operation){.owner = player, .posted = *posted, .comm = comm, .note = note};
    if (posted->step == CHECK_COLLECTIVE) {
        collectives_post(replay, operation, comm);
        return;
    }
    take_room(player, &operation->posted);
    messages_post(replay, operation);
}

static void play_call(struct replay *replay, struct player *player, struct reader record)
{
    struct reader start = record;
    struct check_note note;

    check_next_note(player->log, &record, &note);
    player->wait = (struct check_wait){.note = start, .step = CHECK_WAIT_ALL};
    player->soft = false;
    for (struct check_operation step = {0}; check_next_step(&record, &step);
         step = (struct check_operation){0}) {
        if (step.step >= CHECK_WAIT_ALL)
            player->wait = (struct check_wait){start, step.step, step.awaited};
        else
            post(replay, player, start, &step);
    }
}

static bool has_data(struct reader blocks)
{
    while (reader_left(&blocks) > 0 && !blocks.failed) {
        if (reader_signed(&blocks) != 0)
            return true;
        reader_signed(&blocks);
    }
    return false;
}

/* MPI returns at once from a collective with nothing to move, and not by buffering anything. */
static bool may_block(const struct check_operation *posted)
{
    return posted->pattern == CHECK_NO_DATA ||
           (posted->pattern != CHECK_NEIGHBOURS &&
            (has_data(posted->sent) || has_data(posted->received)));
}

const struct operation *replay_next_awaited(const struct player *player, struct reader *numbers)
{
    const struct operation *operation =
        map_get(&player->operations, (uint64_t)reader_signed(numbers));

    return operation && may_block(&operation->posted) ? operation : NULL;
}

/* What is complete is dropped from a wait for all, so that each is looked at once. */
static bool must_wait(struct player *player)
{
    struct reader numbers = player->wait.operations;

    /* Another thread could do what this one waits for. */
    if (player->log->many_threads || !player->wait.note.at)
        return false;
    if (player->buffered > player->attached)
        return true;
    while (reader_left(&numbers) > 0 && !numbers.failed) {
        bool pending = replay_next_awaited(player, &numbers);

        if (pending != (player->wait.step == CHECK_WAIT_ANY))
            return pending;
        if (!pending)
            player->wait.operations = numbers;
    }
    return player->wait.step == CHECK_WAIT_ANY && reader_left(&player->wait.operations) > 0;
}

static void play(struct replay *replay, struct player *player)
{
    enum check_record kind;
    struct reader record;

    while (!replay->failed && !must_wait(player)) {
        player->wait.operations = (struct reader){0};
        if (!check_next_record(&player->unread, &kind, &record)) {
            player->wait = (struct check_wait){0};
            player->absent |= player->log->flags & CHECK_CUT;
            return;
        }
        if (kind == CHECK_CALL)
            play_call(replay, player, record);
        if (kind == CHECK_DONE) {
            player->wait.step = CHECK_WAIT_ALL;
            player->wait.operations = record;
            player->soft = true;
        }
    }
}

static void play_all(struct replay *replay)
{
    while (!replay->failed) {
        struct player *player = replay->queue;

        if (player) {
            replay->queue = player->next_queued;
            player->queued = false;
        } else if ((player = deadlocks_resolve(replay))) {
            player->wait.operations = (struct reader){0};
            player->attached = INT64_MAX;
        } else {
            return;
        }
        play(replay, player);
    }
}

static void replay_free(struct replay *replay)
{
    for (int rank = 0; replay->players && rank < replay->size; rank++) {
        struct player *player = &replay->players[rank];
        size_t position = 0;

        for (void *operation; (operation = map_next(&player->operations, &position));)
            free(operation);
        map_free(&player->operations);
        map_free(&player->open);
        map_free(&player->made);
        map_free(&player->doomed);
    }
    free(replay->players);
    messages_free(replay);
    collectives_free(replay);
    groups_free(replay);
}

int check_replay(struct check_log *logs, int size, int64_t timeout, struct check_errors *errors)
{
    AUTO(replay_free)
    struct replay replay = {
        .errors = errors, .players = calloc((size_t)size, sizeof(struct player)), .size = size};
    bool stuck;

    if (!replay.players)
        return -ENOMEM;
    for (int rank = size - 1; rank >= 0; rank--) {
        struct player *player = &replay.players[rank];

        player->log = &logs[rank];
        player->absent = !logs[rank].checks || logs[rank].flags & CHECK_BLIND;
        if (player->absent)
            continue;
        player->unread = logs[rank].records;
        groups_link(&replay, player);
        wake(&replay, player);
    }
    play_all(&replay);
    if (replay.failed)
        return -ENOMEM;
    collectives_finish(&replay);
    messages_finish(&replay);
    stuck = deadlocks_finish(&replay, timeout);
    return replay.failed ? -ENOMEM : stuck;
}
