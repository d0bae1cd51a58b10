/*
 * Proves deadlocks in a replay. A rank is free if it does not wait, or if free ranks could give it
 * all that it waits for. The others can never go on, and each of them leads to a cycle.
 */
#include "analysis/check-replay.h"
#include "base/timetext.h"

static struct player *member(struct replay *replay, const struct group *group, int index)
{
    return &replay->players[group->members[index]];
}

static struct player *holding_collective(struct replay *replay, struct gathering *gathering)
{
    if (gathering->sweep == replay->sweeps)
        return gathering->awaits;
    gathering->sweep = replay->sweeps;
    gathering->awaits = NULL;
    for (int i = 0; !gathering->awaits && i < gathering->group->size; i++) {
        if (!gathering->parts[i] && !member(replay, gathering->group, i)->free)
            gathering->awaits = member(replay, gathering->group, i);
    }
    return gathering->awaits;
}

static struct player *holding_wildcard(struct replay *replay, const struct operation *receive)
{
    const struct check_comm *comm = receive->comm;
    struct player *holder = receive->owner;

    for (int i = 0; i < comm->peers; i++) {
        struct player *peer = member(replay, comm->group, comm->first_peer + i);

        if (receive->posted.peer != CHECK_ANY && receive->posted.peer != i)
            continue;
        if (peer->free)
            return NULL;
        if (holder == receive->owner || peer->log->rank == receive->peer)
            holder = peer;
    }
    return holder;
}

/* The wildcard took another message in the job, but without buffering it would take this one. */
static bool has_taker(const struct player *receiver, const struct operation *send)
{
    size_t position = 0;

    for (const struct operation *one; (one = map_next(&receiver->open, &position));) {
        if (messages_accept(one, send))
            return true;
    }
    return false;
}

/* A rank that is not free and without which the operation cannot end, or NULL. */
static struct player *holder_of(struct replay *replay, const struct operation *operation)
{
    struct player *peer;

    if (!operation)
        return NULL;
    if (operation->gathering)
        return holding_collective(replay, operation->gathering);
    if (operation->peer < 0 || operation->posted.peer == CHECK_ANY)
        return holding_wildcard(replay, operation);
    peer = &replay->players[operation->peer];
    return peer->free || (operation->posted.step == CHECK_SEND && has_taker(peer, operation))
               ? NULL
               : peer;
}

static bool lacks_room(const struct player *player)
{
    return player->buffered > player->attached;
}

/* Any of its buffered sends would make room by being received. */
static bool is_held_by_buffer(struct replay *replay, struct player *player)
{
    size_t position = 0;

    for (const struct operation *one; (one = map_next(&player->operations, &position));) {
        if (!one->posted.buffered)
            continue;
        player->awaits = holder_of(replay, one);
        player->awaited = one;
        if (!player->awaits)
            return false;
    }
    return player->awaits;
}

static bool is_held(struct replay *replay, struct player *player)
{
    struct reader numbers = player->wait.operations;

    player->awaits = NULL;
    if (lacks_room(player))
        return is_held_by_buffer(replay, player);
    while (reader_left(&numbers) > 0 && !numbers.failed) {
        player->awaited = replay_next_awaited(player, &numbers);
        player->awaits = holder_of(replay, player->awaited);
        if (!player->awaits == (player->wait.step == CHECK_WAIT_ANY))
            break;
    }
    return player->awaits;
}

/* Ranks without a wait that are not free are in MPI_Finalize. */
static void spread_freedom(struct replay *replay)
{
    for (bool changed = true; changed;) {
        changed = false;
        replay->sweeps++;
        for (int i = 0; i < replay->size; i++) {
            /* In both directions by turns, or a chain of ranks would take a sweep for each. */
            struct player *player = &replay->players[replay->sweeps % 2 ? i : replay->size - 1 - i];

            if (!player->free && player->wait.note.at && !is_held(replay, player))
                changed = player->free = true;
        }
    }
}

static void add_side(struct replay *replay, check_sides *sides, struct check_side side)
{
    if (array_add(sides))
        sides->items[sides->count - 1] = side;
    else
        replay->failed = true;
}

/* The way from `first` leads back to it, or to a rank in MPI_Finalize. */
static void report_cycle(struct replay *replay, const struct player *first,
                         enum check_signature signature)
{
    AUTO(buf_free) struct buf text = {0};
    const struct player *player = first;
    check_sides sides = {0};
    size_t length = 0;

    do {
        struct check_side waiting = {player->log, player->wait.note, false};

        if (!player->awaits) {
            add_side(replay, &sides,
                     (struct check_side){player->log, player->log->finalizing, false});
            buf_printf(&text, ", which is in MPI_Finalize");
            break;
        }
        add_side(replay, &sides, waiting);
        if (player->awaited->note.at != waiting.note.at)
            add_side(replay, &sides, side_of(player->awaited));
        if (length++ < CHECK_TOLD_MAX)
            buf_printf(&text, "%srank %d %s in %s for rank %d", player == first ? "" : ", ",
                       player->log->rank, signature == CHECK_HARD ? "waits" : "would wait",
                       name_of(waiting), player->awaits->log->rank);
        if (lacks_room(player))
            signature = CHECK_INSUFFICIENT_BUFFER;
        player = player->awaits;
    } while (player != first);
    if (length > CHECK_TOLD_MAX)
        buf_printf(&text, ", and so on round %zu ranks", length);
    replay->failed |= text.failed;
    if (!replay->failed)
        check_errors_add(replay->errors, signature, sides.items, sides.count, "%s: %s",
                         signature == CHECK_HARD ? "the job is deadlocked"
                         : signature == CHECK_POTENTIAL
                             ? "the job went on only because MPI buffered"
                             : "the attached buffer cannot hold all "
                               "the messages that are not yet received",
                         (const char *)text.data);
    free(sides.items);
}

static bool report_cycles(struct replay *replay, enum check_signature signature)
{
    bool found = false;

    spread_freedom(replay);
    for (int rank = 0; rank < replay->size; rank++)
        replay->players[rank].walk = 0;
    for (int rank = 0; rank < replay->size; rank++) {
        struct player *player = &replay->players[rank];
        size_t walk = (size_t)rank + 1;

        if (player->free || !player->wait.note.at)
            continue;
        for (; !player->walk && player->awaits->wait.note.at; player = player->awaits)
            player->walk = walk;
        if (player->walk && player->walk != walk)
            continue;
        player->walk = walk;
        report_cycle(replay, player, signature);
        found = true;
    }
    return found;
}

/* When the rank really left the call that it waits in, or INT64_MAX if it never did. */
static int64_t time_of_return(const struct player *player)
{
    const struct log_rank *traced = player->log->traced;
    struct reader unread = player->unread, record;
    struct check_note note = {0};
    enum check_record kind;

    while (!note.ticks && check_next_record(&unread, &kind, &record)) {
        if (kind == CHECK_CALL || kind == CHECK_FINALIZING)
            check_next_note(player->log, &record, &note);
        if (kind == CHECK_RETURN) {
            reader_signed(&record);
            note.ticks = (uint64_t)reader_signed(&record);
        }
    }
    if (!note.ticks)
        return player->soft ? INT64_MAX - 1 : INT64_MAX;
    return traced ? MIN(log_time(&traced->clock, note.ticks), INT64_MAX - 1) : 0;
}

/* It cannot have gone on before the sender did, whatever the clocks say. */
static bool needs_message(const struct player *player)
{
    struct reader numbers = player->wait.operations;
    const struct operation *first = replay_next_awaited(player, &numbers);

    return first && player->wait.step == CHECK_WAIT_ALL &&
           (first->posted.step == CHECK_RECEIVE || first->posted.step == CHECK_PROBE);
}

struct player *deadlocks_resolve(struct replay *replay)
{
    struct player *chosen = NULL;
    int64_t earliest = 0;

    for (int rank = 0; rank < replay->size; rank++) {
        struct player *player = &replay->players[rank];
        int64_t time = player->wait.note.at ? time_of_return(player) : INT64_MAX;

        player->free = time == INT64_MAX || player->soft;
        if (time == INT64_MAX)
            continue;
        if (!chosen || (needs_message(player) == needs_message(chosen) ? time < earliest
                                                                       : needs_message(chosen))) {
            chosen = player;
            earliest = time;
        }
    }
    if (chosen && replay->errors->checks &
                      (CHECK_BIT(CHECK_POTENTIAL) | CHECK_BIT(CHECK_INSUFFICIENT_BUFFER)))
        report_cycles(replay, CHECK_POTENTIAL);
    return chosen;
}

static struct check_wait last_wait(const struct check_log *log)
{
    for (size_t i = 0; log->still && !(log->flags & CHECK_CUT) && i < log->waits.count; i++) {
        if (log->waits.items[i].note.at)
            return log->waits.items[i];
    }
    return (struct check_wait){0};
}

static bool is_doomed(const struct player *player)
{
    for (struct reader numbers = player->wait.operations;
         player->wait.step == CHECK_WAIT_ALL && reader_left(&numbers) > 0 && !numbers.failed;) {
        if (map_get(&player->doomed, (uint64_t)reader_signed(&numbers)))
            return true;
    }
    return false;
}

static bool is_finalizing(const struct check_log *log)
{
    return log->finalizing.at && log->finalizing.at == log->last_call.at;
}

static void report_no_progress(struct replay *replay, int64_t timeout)
{
    AUTO(buf_free) struct buf text = {0};
    char duration[TIME_TEXT_SIZE];
    check_sides sides = {0};
    size_t told[2] = {0};

    buf_printf(&text, "no rank made progress in MPI for %s", duration_format(duration, timeout));
    for (int rank = 0; rank < replay->size; rank++) {
        const struct player *player = &replay->players[rank];
        const struct check_log *log = player->log;
        struct check_side side = {log, player->wait.note.at ? player->wait.note : log->polling,
                                  false};

        if (!log->checks || is_finalizing(log))
            continue;
        if (!side.note.at)
            side = (struct check_side){log, log->last_call, true};
        add_side(replay, &sides, side);
        if (told[side.earlier]++ >= CHECK_TOLD_MAX / 2)
            continue;
        buf_printf(&text, "%s rank %d ", sides.count == 1 ? ":" : ",", rank);
        if (side.earlier)
            buf_printf(&text, "is in no call that is known to wait");
        else
            buf_printf(&text, "%s in %s", player->wait.note.at ? "waits" : "polls", name_of(side));
    }
    replay->failed |= text.failed;
    if (!replay->failed && sides.count > 0)
        check_errors_add(replay->errors, CHECK_NO_PROGRESS, sides.items, sides.count, "%s",
                         (const char *)text.data);
    free(sides.items);
}

bool deadlocks_finish(struct replay *replay, int64_t timeout)
{
    bool stuck = false;

    for (int rank = 0; rank < replay->size; rank++) {
        struct player *player = &replay->players[rank];
        const struct check_log *log = player->log;
        /* A thread that has made no call so far may yet make one. */
        bool threaded = log->many_threads || (log->flags & CHECK_THREADED && !timeout);

        player->wait = last_wait(log);
        player->attached = INT64_MAX;
        player->awaits = NULL;
        stuck |= is_doomed(player);
        player->free = player->absent || is_doomed(player) ||
                       (player->wait.note.at ? threaded : !is_finalizing(log));
    }
    if (replay->errors->checks & CHECK_BIT(CHECK_HARD))
        stuck |= report_cycles(replay, CHECK_HARD);
    if (timeout && !stuck)
        report_no_progress(replay, timeout);
    return stuck;
}
