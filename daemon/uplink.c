/* Takes a connection through its stages, and speaks the protocol on it. */
#include "daemon/uplink.h"

#include "base/hash.h"
#include "base/local.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/dialer.h"
#include "daemon/pinger.h"
#include "wire/channel.h"

enum stage {
    RESTING,
    DIALING,
    GREETING,
    TIMING, /* the collector files a frame by its own clock, so the first needs the offset */
    SENDING,
};

struct uplink {
    struct hello hello;
    struct route route;
    size_t current;  /* among its collectors */
    size_t failures; /* since the latest ACK, or since it began to hurry */
    struct spool *spool;
    struct dialer *dialer;
    enum stage stage;
    int64_t deadline; /* of the stage */
    int64_t retry_delay;
    int64_t down_since;
    bool hurried;
    bool outage;               /* logged, and no frame was acknowledged since */
    char refusal[REASON_SIZE]; /* the latest one logged in this outage */

    struct channel *channel;
    struct pinger pinger;
    struct buf in, out, records;
    bool has_more; /* than the socket took */
};

static const char *address_of(const struct uplink *uplink)
{
    const char *address = uplink->route.addresses;

    for (size_t i = 0; i < uplink->current; i++)
        address += strlen(address) + 1;
    return address;
}

static void enter(struct uplink *uplink, enum stage stage, int64_t deadline)
{
    uplink->stage = stage;
    uplink->deadline = deadline;
}

static void disconnect(struct uplink *uplink, int64_t until)
{
    if (uplink->stage == SENDING)
        uplink->down_since = clock_now(CLOCK_MONOTONIC);
    dialer_cancel(uplink->dialer);
    channel_free(TAKE(uplink->channel));
    uplink->pinger = (struct pinger){0};
    uplink->has_more = false;
    buf_clear(&uplink->in);
    spool_rewind(uplink->spool);
    enter(uplink, RESTING, until);
}

/* Nodes that lost the collector together must not come back together. */
static void retry_later(struct uplink *uplink, int failure, const char *reason, int64_t now)
{
    int64_t delay = uplink->retry_delay - (int64_t)(hash_unique() % (uplink->retry_delay / 2));
    bool refused = uplink->channel && (failure == -ECONNREFUSED || failure == -EKEYREJECTED);

    if (!uplink->outage || (refused && !text_equal(uplink->refusal, reason)))
        log_warning("samples are kept until the collector at %s takes them: %s", address_of(uplink),
                    reason);
    if (refused)
        text_copy(uplink->refusal, sizeof(uplink->refusal), reason);
    uplink->outage = true;
    uplink->current = (uplink->current + 1) % uplink->route.count;
    spool_recall(uplink->spool);
    if (++uplink->failures % uplink->route.count != 0) {
        disconnect(uplink, now);
        return;
    }
    disconnect(uplink, uplink->hurried ? INT64_MAX : now + delay);
    uplink->retry_delay = MIN(2 * uplink->retry_delay, RECONNECT_DELAY_MOST);
}

static void take_ack(struct uplink *uplink, const struct frame *frame, int64_t now)
{
    /* The ACK was made after this time, however long it has waited to be read. */
    int64_t sent = MIN(spool_awaited_since(uplink->spool), now);

    spool_keep_since(uplink->spool, frame->unpassed ? sent - frame->unpassed : INT64_MAX);
    spool_acknowledge(uplink->spool, frame->ack, now);
    if (uplink->outage)
        log_info("the collector at %s takes samples", address_of(uplink));
    uplink->outage = false;
    uplink->failures = 0;
    uplink->refusal[0] = '\0';
    uplink->retry_delay = RECONNECT_DELAY_LEAST;
}

static int take_frame(struct uplink *uplink, const struct frame *frame, int64_t now,
                      struct error *err)
{
    if (frame->type == FRAME_REFUSAL)
        return error_set(err, ECONNREFUSED, "it refuses them: %s", frame->refusal);
    if (frame->type == FRAME_WELCOME &&
        (frame->welcome < WIRE_VERSION_LEAST || frame->welcome > WIRE_VERSION))
        return error_set(err, ECONNREFUSED,
                         "it chose version %u of the protocol, which was not offered; upgrade "
                         "rankmond",
                         frame->welcome);
    if (frame->type == FRAME_WELCOME && uplink->stage == GREETING)
        enter(uplink, TIMING, now + FIRST_OFFSET_WAIT);
    if (frame->type == FRAME_ACK)
        take_ack(uplink, frame, now);
    if (frame->type == FRAME_PONG)
        pinger_take_pong(&uplink->pinger, &frame->ping, now);
    /* What is on its way would be acknowledged unread, so it takes a new connection. */
    if (frame->type == FRAME_MISSING && spool_repeat(uplink->spool, frame->ack.chunk))
        return -ERESTART;
    return 0;
}

static int receive(struct uplink *uplink, struct error *err)
{
    int r = channel_receive(uplink->channel, &uplink->in, err);
    int64_t now = clock_now(CLOCK_MONOTONIC);

    while (uplink->in.size > 0) {
        struct frame frame;
        int size = frame_read(uplink->in.data, uplink->in.size, &frame, err);
        int taken = size <= 0 ? size : take_frame(uplink, &frame, now, err);

        if (size == 0 || taken < 0)
            return taken < 0 ? taken : r;
        buf_consume(&uplink->in, (size_t)size);
    }
    return r;
}

static int send_out(struct uplink *uplink, struct error *err)
{
    int r = uplink->out.failed
                ? error_memory(err)
                : channel_send(uplink->channel, uplink->out.data, uplink->out.size, err);

    buf_clear(&uplink->out);
    return r;
}

/* A chunk's first frame has the offset even if it is no news, since a chunk stands alone. */
static void pack(struct uplink *uplink, const struct data *data, const struct anchor *clocks)
{
    struct frame frame = {.type = FRAME_DATA, .data = *data};
    struct record record = {.type = RECORD_OFFSET};
    size_t size = reader_left(&data->records);
    struct pinger copy = uplink->pinger; /* news that went into backfill is still news */
    struct pinger *pinger = data->backfill ? &copy : &uplink->pinger;
    bool first = data->id.index == 0;

    if ((first || !data->backfill) && text_equal(data->boot_id, uplink->hello.boot_id) &&
        size < FRAME_PAYLOAD_MAX / 2 && pinger_offset(pinger, clocks, first, &record.offset)) {
        buf_clear(&uplink->records);
        buf_put(&uplink->records, data->records.at, size);
        record_write(&uplink->records, &record);
        if (!uplink->records.failed)
            frame.data.records = reader_of(uplink->records.data, uplink->records.size);
    }
    frame_write(&uplink->out, &frame);
}

static int transmit(struct uplink *uplink, struct error *err)
{
    struct anchor clocks = clock_anchor();
    struct data data;

    /* Behind other bytes a PING would only measure the queue. */
    if (uplink->stage >= TIMING && channel_unsent(uplink->channel) == 0 &&
        pinger_ping(&uplink->pinger, clock_now(CLOCK_MONOTONIC))) {
        int r;

        frame_write(&uplink->out,
                    &(struct frame){.type = FRAME_PING, .ping.sent = uplink->pinger.sent});
        r = send_out(uplink, err);
        if (r < 0)
            return r;
    }
    while (uplink->stage == SENDING &&
           !(uplink->has_more =
                 channel_unsent(uplink->channel) + uplink->out.size >= SEND_BATCH_SIZE) &&
           spool_next(uplink->spool, clocks.monotonic, &data))
        pack(uplink, &data, &clocks);
    return send_out(uplink, err);
}

static int dial(struct uplink *uplink, int64_t now, struct error *err)
{
    int r = dialer_dial(uplink->dialer, address_of(uplink), now, err);

    if (r < 0)
        return r == -EINPROGRESS ? 0 : r;
    uplink->channel = channel_new(r);
    if (!uplink->channel)
        return error_memory(err);
    enter(uplink, GREETING, now + WELCOME_TIMEOUT);
    if (uplink->route.tls && !address_is_path(address_of(uplink)))
        r = channel_start_tls(uplink->channel, &uplink->route.key, err);
    if (r < 0)
        return r;
    frame_write(&uplink->out, &(struct frame){.type = FRAME_HELLO, .hello = uplink->hello});
    return send_out(uplink, err);
}

static int exchange(struct uplink *uplink, int64_t now, struct error *err)
{
    int r = receive(uplink, err);

    if (r < 0)
        return r;
    if (uplink->stage == GREETING && now >= uplink->deadline)
        return error_set(err, ETIMEDOUT,
                         "it does not answer; check that a collector listens there");
    if (now - ACK_TIMEOUT > spool_awaited_since(uplink->spool))
        return error_set(err, ETIMEDOUT, "it acknowledges nothing; check the collector");
    if (uplink->stage == TIMING && (uplink->pinger.latest.monotonic || now >= uplink->deadline)) {
        spool_rewind(uplink->spool);
        enter(uplink, SENDING, INT64_MAX);
    }
    return transmit(uplink, err);
}

/* In steady running no ACK wakes the process: it is read when the next frame is sent. */
static int64_t next_wait(const struct uplink *uplink, int64_t now, struct pollfd *wait)
{
    int64_t since = spool_awaited_since(uplink->spool);
    int64_t until = uplink->deadline;
    bool late = uplink_is_late(uplink, now);

    if (!late && uplink->stage != SENDING)
        until = MIN(until, uplink->down_since + SPOOL_DELAY);
    if (since != INT64_MAX)
        until = MIN(until, since + (late ? ACK_TIMEOUT : SPOOL_DELAY));
    *wait = (struct pollfd){.fd = -1};
    if (uplink->stage == DIALING)
        return MIN(until, dialer_wait(uplink->dialer, now, wait));
    if (!uplink->channel)
        return until;
    *wait = (struct pollfd){.fd = channel_fd(uplink->channel), .events = POLLRDHUP};
    if (uplink->has_more || channel_unsent(uplink->channel) > 0)
        wait->events |= POLLOUT;
    else if (uplink->stage >= TIMING && !uplink->pinger.sent)
        until = MIN(until, uplink->pinger.due);
    if (uplink->stage != SENDING || uplink->pinger.sent || late || uplink->hurried ||
        spool_has_backfill(uplink->spool))
        wait->events |= POLLIN;
    return until;
}

int64_t uplink_step(struct uplink *uplink, struct pollfd *wait)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);
    struct error err;
    int r = 0;

    if (uplink->stage == RESTING && now >= uplink->deadline)
        enter(uplink, DIALING, INT64_MAX);
    if (uplink->stage == DIALING)
        r = dial(uplink, now, &err);
    else if (uplink->channel)
        r = exchange(uplink, now, &err);
    /* A refusal may wait to be read, and tells more than the write that it broke. */
    if (r == -ECONNRESET && uplink->channel) {
        struct error why;

        if (receive(uplink, &why) == -ECONNREFUSED)
            r = error_set(&err, ECONNREFUSED, "%s", why.text);
    }
    if (r == -ERESTART)
        disconnect(uplink, now);
    else if (r < 0)
        retry_later(uplink, r, err.text, now);
    return next_wait(uplink, now, wait);
}

bool uplink_is_late(const struct uplink *uplink, int64_t now)
{
    int64_t since =
        uplink->stage == SENDING ? spool_awaited_since(uplink->spool) : uplink->down_since;

    return uplink->outage || now - SPOOL_DELAY >= since;
}

void uplink_set_route(struct uplink *uplink, const struct route *route)
{
    bool same = uplink->current == route->first &&
                memcmp(route->addresses, uplink->route.addresses, sizeof(route->addresses)) == 0 &&
                route->tls == uplink->route.tls &&
                memcmp(&route->key, &uplink->route.key, sizeof(route->key)) == 0;

    uplink->route = *route;
    if (same && uplink->stage != RESTING)
        return;
    uplink->current = route->first;
    uplink->failures = 0;
    spool_recall(uplink->spool);
    disconnect(uplink, 0);
}

void uplink_hurry(struct uplink *uplink)
{
    uplink->hurried = true;
    uplink->failures = 0;
    if (uplink->stage == RESTING)
        uplink->deadline = 0;
}

bool uplink_gave_up(const struct uplink *uplink)
{
    return uplink->stage == RESTING && uplink->deadline == INT64_MAX;
}

struct uplink *uplink_new(const struct hello *hello, struct spool *spool)
{
    AUTO(uplink_free_p) struct uplink *uplink = malloc(sizeof(*uplink));

    if (!uplink)
        return NULL;
    *uplink = (struct uplink){.hello = *hello,
                              .spool = spool,
                              .dialer = dialer_new(),
                              .retry_delay = RECONNECT_DELAY_LEAST,
                              .down_since = clock_now(CLOCK_MONOTONIC)};
    uplink->hello.protocol = (struct versions){WIRE_VERSION_LEAST, WIRE_VERSION};
    uplink->hello.instance = hash_unique();
    return uplink->dialer ? TAKE(uplink) : NULL;
}

void uplink_free(struct uplink *uplink)
{
    if (!uplink)
        return;
    dialer_free(uplink->dialer);
    channel_free(uplink->channel);
    buf_free(&uplink->in);
    buf_free(&uplink->out);
    buf_free(&uplink->records);
    free(uplink);
}
