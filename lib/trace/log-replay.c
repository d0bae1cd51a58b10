/* Merges the threads' messages by time, and matches them in the order that MPI keeps. */
#include "trace/log-replay.h"

#define NEVER INT64_MAX

/* A send to another host, or the completion of a receive from one. */
struct message {
    int64_t time; /* on its host's line; NEVER at the end */
    uint64_t channel;
    uint64_t request;   /* of a receive; UINT64_MAX for a blocking one without a probe */
    uint64_t newest;    /* the last request that the thread had posted by then */
    uint32_t overtaken; /* receives of its channel that were posted before it, and complete later */
    bool sends;
};

/* A receive that is overtaken from further back than a strand looks ahead. */
struct straggler {
    uint64_t request;
    uint64_t channel;
    size_t number; /* among its strand's messages */
};

/* One file of events, and its next messages. */
struct strand {
    struct log_reader *reader;
    const struct replay_rank *rank;
    uint64_t newest;
    size_t read;
    size_t played;
    ARRAY(struct straggler) stragglers; /* by request */
    size_t posted;                      /* how many of them the reading has passed the posting of */
    size_t open;                        /* those that still count have moved to the front */
    struct message ahead[CLOCK_LOOK_AHEAD];
};

struct host {
    ARRAY(struct strand) strands;
    struct strand *strand; /* that `next` is of */
    const struct message *next;
    log_steps *steps;
    int64_t shift;
    bool blocked; /* `next` receives what is yet to be sent */
};

/* When the messages left that are on their way with one sender, receiver, communicator and tag. */
struct channel {
    ARRAY(int64_t) times;
    size_t taken;
};

struct replay {
    const struct replay_launch *launch;
    struct host *hosts;
    struct map channels;
    size_t on_their_way;
};

static void channel_free(struct channel *channel)
{
    free(channel->times.items);
    free(channel);
}

static void strand_free(struct strand *strand)
{
    log_reader_close(strand->reader);
    free(strand->stragglers.items);
}

static void replay_free(struct replay *replay)
{
    size_t position = 0;

    for (size_t i = 0; replay->hosts && i < replay->launch->hosts; i++) {
        for (size_t k = 0; k < replay->hosts[i].strands.count; k++)
            strand_free(&replay->hosts[i].strands.items[k]);
        free(replay->hosts[i].strands.items);
    }
    for (struct channel *channel; (channel = map_next(&replay->channels, &position));)
        channel_free(channel);
    map_free(&replay->channels);
    free(replay->hosts);
}

static struct message read_message(const struct replay_launch *launch, struct strand *strand)
{
    enum {
        COMM,
        PEER,
        TAG,
        BYTES,
        REQUEST
    };
    const struct log_rank *rank = strand->rank->rank;
    uint64_t own = (uint64_t)rank->process.rank;
    struct log_record record;

    while (log_reader_next(strand->reader, &record)) {
        bool sends = record.kind == LOG_SEND || record.kind == LOG_SEND_POSTED;
        bool receives = record.kind == LOG_RECEIVE || record.kind == LOG_RECEIVE_DONE;
        const struct rank_comm *comm =
            sends || receives ? symbols_comm(strand->rank->symbols, record.fields[COMM]) : NULL;
        uint64_t peer;

        if (record.kind == LOG_RECEIVE_POSTED || record.kind == LOG_MATCHED || receives)
            strand->newest = MAX(strand->newest, record.fields[receives ? REQUEST : 0]);
        if (!comm || !comm->members || record.fields[PEER] >= comm->peers)
            continue;
        peer = comm->members[record.fields[PEER]];
        if (peer >= launch->size || !launch->ranks[peer].rank ||
            launch->ranks[peer].host == strand->rank->host)
            continue;
        return (struct message){
            .time = log_time(&rank->clock, record.ticks),
            .channel = hash_number(hash_number(0, sends ? own << 32 | peer : peer << 32 | own),
                                   (uint64_t)comm->ref << 32 | (uint32_t)record.fields[TAG]),
            .request = receives && record.fields[REQUEST] ? record.fields[REQUEST] : UINT64_MAX,
            .newest = strand->newest,
            .sends = sends};
    }
    return (struct message){.time = NEVER};
}

static struct message *message_at(struct strand *strand, size_t number)
{
    return &strand->ahead[number % CLOCK_LOOK_AHEAD];
}

static int by_request(const void *left, const void *right)
{
    const struct straggler *a = left, *b = right;

    return (a->request > b->request) - (a->request < b->request);
}

/* Reads the strand to its end, and counts its messages in `read`. */
static int find_stragglers(const struct replay_launch *launch, struct strand *strand)
{
    uint64_t passed = 0; /* a message out of sight was posted after all requests below this */

    for (struct message late; (late = read_message(launch, strand)).time != NEVER; strand->read++) {
        struct message *old = message_at(strand, strand->read);
        struct straggler *straggler;

        if (strand->read >= CLOCK_LOOK_AHEAD && !old->sends)
            passed = MAX(passed, MIN(old->request, old->newest + 1));
        *old = late;
        if (late.request >= passed || strand->stragglers.count == CLOCK_MESSAGES_MAX / launch->size)
            continue;
        straggler = array_add(&strand->stragglers);
        if (!straggler)
            return -ENOMEM;
        *straggler = (struct straggler){late.request, late.channel, strand->read};
    }
    if (strand->stragglers.count > 0)
        qsort(strand->stragglers.items, strand->stragglers.count, sizeof(struct straggler),
              by_request);
    return 0;
}

/* How many stragglers the message that was just read overtakes, of those beyond the look ahead. */
static uint32_t stragglers_overtaken(struct strand *strand, const struct message *message)
{
    struct straggler *all = strand->stragglers.items;
    uint32_t count = 0;

    while (strand->posted < strand->stragglers.count &&
           all[strand->posted].request <= message->newest)
        all[strand->open++] = all[strand->posted++];
    for (size_t i = strand->open; !message->sends && i-- > 0;) {
        if (all[i].number < strand->read + CLOCK_LOOK_AHEAD)
            all[i] = all[--strand->open];
        else
            count += all[i].channel == message->channel && all[i].request < message->request;
    }
    return count;
}

/* MPI serves receives in the order of posting, but only their completions tell their channels. */
static void read_ahead(const struct replay_launch *launch, struct strand *strand)
{
    for (; strand->read - strand->played < CLOCK_LOOK_AHEAD; strand->read++) {
        struct message late = read_message(launch, strand);

        late.overtaken = stragglers_overtaken(strand, &late);
        *message_at(strand, strand->read) = late;
        for (size_t i = strand->read; late.time != NEVER && i-- > strand->played;) {
            struct message *early = message_at(strand, i);

            if (early->newest < late.request)
                break;
            early->overtaken += early->channel == late.channel && early->request > late.request;
        }
    }
}

static void choose_strand(struct host *host)
{
    host->next = NULL;
    host->blocked = false;
    for (size_t i = 0; i < host->strands.count; i++) {
        struct strand *strand = &host->strands.items[i];
        const struct message *next = message_at(strand, strand->played);

        if (next->time < (host->next ? host->next->time : NEVER)) {
            host->strand = strand;
            host->next = next;
        }
    }
}

/* Leaves the strand without a reader if it has no messages. */
static int open_strand(const struct replay_launch *launch, struct strand *strand, uint32_t file)
{
    const char *stem = strand->rank->rank->stem;
    int r = log_reader_open(stem, file, &strand->reader);

    if (r == 0)
        r = find_stragglers(launch, strand);
    log_reader_close(TAKE(strand->reader));
    if (r < 0 || strand->read == 0)
        return r;
    strand->read = 0;
    strand->newest = 0;
    r = log_reader_open(stem, file, &strand->reader);
    if (r == 0)
        read_ahead(launch, strand);
    return r;
}

static int open_strands(struct replay *replay, const struct replay_rank *rank)
{
    for (uint32_t file = 0; rank->rank && file < rank->rank->threads; file++) {
        AUTO(strand_free) struct strand first = {.rank = rank};
        int r = open_strand(replay->launch, &first, file);
        struct strand *strand;

        /* Of a damaged file the scan has warned. */
        if (r == -EMFILE || r == -ENFILE || r == -ENOMEM)
            return r;
        if (r < 0 || !first.reader)
            continue;
        strand = array_add(&replay->hosts[rank->host].strands);
        if (!strand)
            return -ENOMEM;
        *strand = first;
        first = (struct strand){0};
    }
    return 0;
}

/* The channel of a receive, if its message has been sent. */
static struct channel *channel_with(const struct replay *replay, const struct message *receive)
{
    struct channel *channel = map_get(&replay->channels, receive->channel);

    return channel && channel->times.count - channel->taken > receive->overtaken ? channel : NULL;
}

/* The earliest that can go on. If none can, a send is missing from the logs: then the earliest. */
static struct host *choose_host(const struct replay *replay)
{
    struct host *best = NULL;

    for (struct host *host = replay->hosts; host < replay->hosts + replay->launch->hosts; host++) {
        if (!host->next)
            continue;
        host->blocked = host->blocked && !channel_with(replay, host->next);
        if (!best || (host->blocked != best->blocked
                          ? best->blocked
                          : host->next->time + host->shift < best->next->time + best->shift))
            best = host;
    }
    return best;
}

static int send_next(struct replay *replay, const struct host *host)
{
    struct channel *channel = map_get(&replay->channels, host->next->channel);
    int64_t *time;

    if (++replay->on_their_way > CLOCK_MESSAGES_MAX)
        return -E2BIG;
    if (!channel) {
        channel = calloc(1, sizeof(*channel));
        if (!channel || map_put(&replay->channels, host->next->channel, channel) < 0) {
            free(channel);
            return -ENOMEM;
        }
    }
    time = array_add(&channel->times);
    if (!time)
        return -ENOMEM;
    *time = host->next->time + host->shift;
    return 0;
}

static int receive_next(struct replay *replay, struct host *host, struct channel *channel)
{
    int64_t *oldest = &channel->times.items[channel->taken++];
    int64_t early = oldest[host->next->overtaken] - (host->next->time + host->shift);
    size_t left = channel->times.count - channel->taken;
    struct log_step *step;

    memmove(oldest + 1, oldest, host->next->overtaken * sizeof(*oldest));
    replay->on_their_way--;
    if (left == 0) {
        channel_free(map_remove(&replay->channels, host->next->channel));
    } else if (channel->taken >= left) {
        memmove(channel->times.items, channel->times.items + channel->taken,
                left * sizeof(int64_t));
        channel->times.count = left;
        channel->taken = 0;
    }
    if (early < 0 || early > replay->launch->step_max)
        return 0;
    if (host->steps->count == CLOCK_STEPS_MAX)
        return -ERANGE;
    step = array_add(host->steps);
    if (!step)
        return -ENOMEM;
    host->shift += early + CLOCK_STEP_MARGIN;
    *step = (struct log_step){host->next->time, host->shift};
    return 0;
}

static int play(struct replay *replay)
{
    int r = 0;

    for (struct host *host; r == 0 && (host = choose_host(replay));) {
        struct channel *channel = channel_with(replay, host->next);

        if (host->next->sends) {
            r = send_next(replay, host);
        } else if (channel) {
            r = receive_next(replay, host, channel);
        } else if (!host->blocked) {
            host->blocked = true;
            continue;
        }
        host->strand->played++;
        read_ahead(replay->launch, host->strand);
        choose_strand(host);
    }
    return r;
}

int log_replay(const struct replay_launch *launch, struct error *err)
{
    AUTO(replay_free)
    struct replay replay = {.launch = launch, .hosts = calloc(launch->hosts, sizeof(struct host))};
    int r = replay.hosts ? 0 : -ENOMEM;

    for (size_t i = 0; r == 0 && i < launch->size; i++)
        r = open_strands(&replay, &launch->ranks[i]);
    for (size_t i = 0; r == 0 && i < launch->hosts; i++) {
        replay.hosts[i].steps = &launch->steps[i];
        launch->steps[i].count = 0;
        choose_strand(&replay.hosts[i]);
    }
    if (r == 0)
        r = play(&replay);
    if (r == -E2BIG)
        return error_set(err, r,
                         "too many sends have no receive in the logs; trace the same "
                         "calls on all ranks");
    if (r == -ERANGE)
        return error_set(err, r, "a host's clock needs over %d corrections; trace a shorter run",
                         CLOCK_STEPS_MAX);
    return r < 0 ? error_system(err, r, "cannot read all ranks' logs at once") : 0;
}
