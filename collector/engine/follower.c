/* Lists the journal's new messages, and has them replayed in order. */
#include "collector/engine/follower.h"

/* Gives 1 if the engine does not show all of the message yet, or not the one before it. */
static int follow_message(struct follower *follower, struct message_name name, struct error *err)
{
    int64_t read = db_number(follower->db, "SELECT stamp FROM journals WHERE collector = ?1",
                             DB_INT(name.collector));
    int64_t doubted = (clock_now(CLOCK_REALTIME) - ENGINE_DOUBT) / MSEC;
    struct message *message = &follower->message;
    int r = db_commit(follower->db, err);

    if (r < 0 || name.stamp <= read)
        return r;
    outlet_catch_up(follower->outlet, name.stamp < doubted - JOURNAL_OVERLAP / MSEC);
    if (name.previous > MAX(read, doubted))
        return 1;
    r = journal_read(&follower->endpoint, name, &message->entries, err);
    if (r == -EBADMSG && name.stamp > doubted)
        return 1;
    /* The engine was killed in the midst of it, and its writer then tells all of it again. */
    if (r == -EBADMSG)
        buf_clear(&message->entries);
    else if (r < 0)
        return r;
    message->name = name;
    return store_call(follower->store, replay_message, message, err);
}

/* Gives 1 if there is more to read at once. */
static int follow(struct follower *follower, struct error *err)
{
    int64_t shown = (clock_now(CLOCK_REALTIME) - follower->delay) / MSEC;
    int64_t first = MIN(follower->reached, shown);
    int64_t last = MIN(first + JOURNAL_STRIDE / MSEC, shown);
    int r = journal_list(&follower->endpoint, first - JOURNAL_OVERLAP / MSEC, last,
                         &follower->names, err);

    for (size_t i = 0; r == 0 && i < follower->names.count; i++) {
        r = follow_message(follower, follower->names.items[i], err);
        /* The table forgets writers that are long silent, so a retry must not go back to them. */
        if (r == 0)
            follower->reached = MAX(follower->reached, follower->names.items[i].stamp);
    }
    if (r != 0)
        return MIN(r, 0);
    follower->reached = last;
    if (last == shown)
        outlet_catch_up(follower->outlet, false);
    return last < shown;
}

static void *run(void *data)
{
    struct follower *follower = data;
    int r;

    do {
        struct error err;

        r = follow(follower, &err);
        if (!follower->worker.stopping)
            outlet_read(follower->outlet, r < 0 ? err.text : NULL);
    } while (worker_pause(&follower->worker,
                          r > 0 ? 0 : MAX(follower->period, follower->endpoint.retry_after)));
    return NULL;
}

int follower_start(struct follower *follower, struct error *err)
{
    int r = store_connect(follower->store, &follower->db, err);

    if (r < 0)
        return r;
    follower->reached = MAX(db_number(follower->db, "SELECT max(stamp) FROM journals"),
                            (clock_now(CLOCK_REALTIME) - follower->age) / MSEC);
    r = worker_start(&follower->worker, run, follower);
    return r < 0 ? error_system(err, r, "cannot start a thread") : 0;
}

void follower_stop(struct follower *follower)
{
    worker_stop(&follower->worker);
    endpoint_close(&follower->endpoint);
    db_close(follower->db);
    free(follower->names.items);
    buf_free(&follower->message.entries);
}
