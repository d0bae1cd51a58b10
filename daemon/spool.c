/* Keeps track of each waiting chunk: how much of it is written, sent and acknowledged. */
#include "daemon/spool.h"

#include "base/log.h"
#include "base/text.h"
#include "daemon/spool-file.h"

#include <sys/queue.h>

/* One chunk. The offsets count its DATA frames. */
struct part {
    TAILQ_ENTRY(part) link;
    uint64_t number;
    uint64_t chunk; /* 0 for one of an earlier run, until it is sent */
    char boot_id[BOOT_ID_SIZE];
    struct buf frames; /* all of them, or none while they are only in its file */
    size_t size, written, sent, acknowledged;
    int64_t acknowledged_at;
    bool filed, ended, backfill, repeated;
};

/* A frame on its way. */
struct flight {
    struct part *part; /* NULL if that was dropped */
    size_t end;
    size_t backfill; /* its size, or 0 if it is live */
    struct frame_id id;
    int64_t sent;
};

struct spool {
    int folder;
    struct hello own;
    size_t bound;
    TAILQ_HEAD(parts, part) parts; /* the oldest first */
    uint64_t numbered;
    size_t size;

    struct parts kept; /* acknowledged, and in that order */
    size_t kept_size;
    int64_t kept_since;

    ARRAY(struct flight) flights;
    size_t backfill_flying;
    size_t window;

    int failure; /* of the latest write */
    int64_t failed_at;
    size_t dropped;
    int64_t dropped_at;
    bool dropping; /* since it was last caught up */
};

static struct part *add_part(struct spool *spool, uint64_t number)
{
    struct part *part = calloc(1, sizeof(*part));

    if (!part)
        return NULL;
    part->number = spool->numbered = number;
    TAILQ_INSERT_TAIL(&spool->parts, part, link);
    return part;
}

static void part_free(struct part *part)
{
    buf_free(&part->frames);
    free(part);
}

static struct part *detach_part(struct spool *spool, struct part *part)
{
    for (size_t i = 0; i < spool->flights.count; i++) {
        if (spool->flights.items[i].part == part)
            spool->flights.items[i].part = NULL;
    }
    if (part->filed)
        spool_file_remove(spool->folder, part->number);
    spool->size -= part->size;
    TAILQ_REMOVE(&spool->parts, part, link);
    return part;
}

static void release_kept(struct spool *spool)
{
    for (struct part *part = TAILQ_FIRST(&spool->kept), *next;
         part && (part->acknowledged_at < spool->kept_since || spool->kept_size > SPOOL_KEPT_MAX);
         part = next) {
        next = TAILQ_NEXT(part, link);
        spool->kept_size -= part->size;
        TAILQ_REMOVE(&spool->kept, part, link);
        part_free(part);
    }
}

void spool_keep_since(struct spool *spool, int64_t since)
{
    spool->kept_since = since;
    release_kept(spool);
}

/* For one that is acknowledged in full. */
static void retire_part(struct spool *spool, struct part *part)
{
    struct hello hello;
    struct error err;

    if (part->acknowledged_at >= spool->kept_since && part->frames.size == 0)
        spool_file_read(spool->folder, part->number, &hello, &part->frames, &err);
    detach_part(spool, part);
    part->filed = false;
    part->written = 0;
    part->size = part->frames.size;
    spool->kept_size += part->size;
    TAILQ_INSERT_TAIL(&spool->kept, part, link);
    release_kept(spool);
}

struct spool *spool_new(int folder, const struct hello *own)
{
    AUTO(spool_free_p) struct spool *spool = malloc(sizeof(*spool));
    spool_files files = {0};
    int r;

    if (!spool)
        return NULL;
    *spool = (struct spool){.folder = folder, .own = *own, .window = BACKFILL_WINDOW_LEAST};
    TAILQ_INIT(&spool->parts);
    TAILQ_INIT(&spool->kept);
    spool->kept_since = INT64_MAX;
    r = folder < 0 ? 0 : spool_folder_list(folder, &files);
    for (size_t i = 0; r != -ENOMEM && i < files.count; i++) {
        struct part *part = add_part(spool, files.items[i].number);

        if (!part) {
            r = -ENOMEM;
            break;
        }
        /* Even an empty file must be read, to be removed. */
        part->size = part->written = MAX(files.items[i].size, 1);
        part->filed = part->ended = part->backfill = true;
        spool->size += part->size;
    }
    free(files.items);
    return r == -ENOMEM ? NULL : TAKE(spool);
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    for (struct part *part = TAILQ_FIRST(&spool->parts), *next; part; part = next) {
        next = TAILQ_NEXT(part, link);
        part_free(part);
    }
    spool_keep_since(spool, INT64_MAX);
    free(spool->flights.items);
    free(spool);
}

void spool_set_bound(struct spool *spool, int64_t size, int64_t interval)
{
    spool->bound = size ? (size_t)size : spool_folder_bound(spool->folder, spool->size, interval);
}

static void count_loss(struct spool *spool, size_t size, int64_t now)
{
    spool->dropped += size;
    spool->dropped_at = now;
}

/* Where files cannot be written, it is what has none that must make room. */
static struct part *find_excess(const struct spool *spool)
{
    struct part *part, *unwritten = NULL;
    size_t in_memory = 0;

    if (spool->size > spool->bound)
        return TAILQ_FIRST(&spool->parts);
    if (!spool->failure)
        return NULL;
    TAILQ_FOREACH_REVERSE(part, &spool->parts, parts, link)
    {
        in_memory += part->size - part->written;
        unwritten = part->written < part->size ? part : unwritten;
    }
    return in_memory > SPOOL_SIZE_IN_MEMORY ? unwritten : NULL;
}

static void make_room(struct spool *spool, int64_t now)
{
    struct part *part;

    while ((part = find_excess(spool)) && part != TAILQ_LAST(&spool->parts, parts)) {
        if (!spool->dropping)
            log_warning("the spool is full, so its oldest samples are dropped from now on");
        spool->dropping = true;
        count_loss(spool, part->size - part->acknowledged, now);
        part_free(detach_part(spool, part));
    }
}

/* Gives whether it is gone. */
static bool settle(struct spool *spool, struct part *part)
{
    if (!part->ended || part->acknowledged < part->size)
        return false;
    retire_part(spool, part);
    if (spool->dropping && !spool_has_backfill(spool)) {
        log_warning("the spool has caught up, and has dropped %zu bytes in all", spool->dropped);
        spool->dropping = false;
    }
    return true;
}

void spool_add(struct spool *spool, const struct data *data, const void *frame, size_t size,
               int64_t now)
{
    struct part *part = TAILQ_LAST(&spool->parts, parts);

    if (part && !part->ended && part->chunk != data->id.chunk) {
        part->ended = true;
        part = settle(spool, part) ? NULL : part;
    }
    if (!part || part->ended) {
        part = add_part(spool, spool->numbered + 1);
        if (part)
            text_copy(part->boot_id, sizeof(part->boot_id), spool->own.boot_id);
    }
    if (!part || !buf_reserve(&part->frames, size)) {
        count_loss(spool, size, now);
        return;
    }
    buf_put(&part->frames, frame, size);
    part->chunk = data->id.chunk;
    part->size += size;
    part->ended = data->last;
    spool->size += size;
    make_room(spool, now);
}

static int write_part(struct spool *spool, struct part *part, bool final)
{
    struct hello hello = spool->own;
    int r;

    if (part->written == part->size || part->acknowledged == part->size)
        return 0;
    /* One that was recalled may be of an earlier boot. */
    text_copy(hello.boot_id, sizeof(hello.boot_id), part->boot_id);
    part->filed = true;
    r = spool_file_write(spool->folder, part->number, &hello, &part->frames, part->written,
                         final || part->ended);
    if (r == -ENOENT)
        part->written = 0;
    if (r < 0)
        return r;
    part->written = part->size;
    if (part->ended)
        buf_free(&part->frames);
    return 0;
}

int spool_write(struct spool *spool, int64_t now, bool final)
{
    struct part *part;
    int r = 0;

    if (spool->folder < 0)
        return -ENOENT;
    if (spool->failure && !final && now - spool->failed_at < SPOOL_RETRY)
        return spool->failure;
    for (part = TAILQ_FIRST(&spool->parts); r == 0 && part; part = TAILQ_NEXT(part, link))
        r = write_part(spool, part, final);
    if (r < 0 && !spool->failure)
        log_warning("samples wait in memory, since the spool cannot be written: %s", strerror(-r));
    spool->failure = r;
    spool->failed_at = now;
    return r;
}

/* Gives false if nothing of it is left to send, and then it may be gone. */
static bool load(struct spool *spool, struct part *part, int64_t now)
{
    struct hello hello = {0};
    struct error err;
    int r = spool_file_read(spool->folder, part->number, &hello, &part->frames, &err);

    if (r < 0 && r != -EBADMSG && r != -ENOENT) {
        log_warning("a file of the spool is left as it is: %s", err.text);
        part->filed = false;
    } else if (r < 0) {
        log_warning("samples in the spool are lost: %s", err.text);
        count_loss(spool, part->size - MIN(part->size, part->frames.size), now);
    }
    text_copy(part->boot_id, sizeof(part->boot_id), hello.boot_id);
    spool->size += part->frames.size - part->size;
    part->size = part->written = part->frames.size;
    return !settle(spool, part) && part->sent < part->size;
}

static struct part *next_part(struct spool *spool, bool backfill, int64_t now)
{
    for (struct part *part = TAILQ_FIRST(&spool->parts), *next; part; part = next) {
        next = TAILQ_NEXT(part, link);
        if (part->backfill == backfill && part->sent < part->size &&
            (part->frames.size > 0 || load(spool, part, now)))
            return part;
    }
    return NULL;
}

bool spool_next(struct spool *spool, int64_t now, struct data *data)
{
    struct part *part = next_part(spool, false, now);
    struct flight *flight;
    struct frame frame;
    size_t size;

    if (!part && spool->backfill_flying < spool->window)
        part = next_part(spool, true, now);
    flight = part ? array_add(&spool->flights) : NULL;
    if (!flight)
        return false;
    size =
        (size_t)frame_read(part->frames.data + part->sent, part->size - part->sent, &frame, NULL);
    part->sent += size;
    part->chunk = frame.data.id.chunk;
    *flight = (struct flight){part, part->sent, part->backfill ? size : 0, frame.data.id, now};
    spool->backfill_flying += flight->backfill;
    *data = frame.data;
    data->backfill = part->backfill;
    text_copy(data->boot_id, sizeof(data->boot_id), part->boot_id);
    return true;
}

void spool_acknowledge(struct spool *spool, struct frame_id id, int64_t now)
{
    struct flight *flights = spool->flights.items;
    size_t count = 0, backfill = 0;

    while (count < spool->flights.count &&
           (flights[count].id.chunk != id.chunk || flights[count].id.index != id.index))
        count++;
    if (count++ == spool->flights.count)
        return;
    for (size_t i = 0; i < count; i++) {
        backfill += flights[i].backfill;
        if (flights[i].part) {
            flights[i].part->acknowledged = flights[i].end;
            flights[i].part->acknowledged_at = now;
            settle(spool, flights[i].part);
        }
    }
    /* A live frame waits as long as backfill does, so backfill takes only the room that is spare.
     */
    if (now - flights[0].sent < BACKFILL_LAG)
        spool->window = MIN(spool->window + backfill, (size_t)BACKFILL_WINDOW_MOST);
    else if (backfill > 0)
        spool->window = MAX(spool->window / 2, (size_t)BACKFILL_WINDOW_LEAST);
    spool->backfill_flying -= backfill;
    spool->flights.count -= count;
    memmove(flights, flights + count, spool->flights.count * sizeof(*flights));
}

void spool_rewind(struct spool *spool)
{
    struct part *part;

    TAILQ_FOREACH(part, &spool->parts, link)
    {
        part->sent = part->acknowledged;
        part->backfill |= TAILQ_NEXT(part, link) != NULL;
    }
    spool->flights.count = spool->backfill_flying = 0;
    spool->window = BACKFILL_WINDOW_LEAST;
}

void spool_recall(struct spool *spool)
{
    struct part *part;

    while ((part = TAILQ_LAST(&spool->kept, parts))) {
        TAILQ_REMOVE(&spool->kept, part, link);
        if (part->size == 0) {
            part_free(part);
            continue;
        }
        TAILQ_INSERT_HEAD(&spool->parts, part, link);
        spool->size += part->size;
    }
    TAILQ_FOREACH(part, &spool->parts, link)
    {
        part->acknowledged = spool->kept_since == INT64_MAX ? part->acknowledged : 0;
        part->repeated = false;
    }
    spool->kept_size = 0;
    spool->kept_since = INT64_MAX;
    spool_rewind(spool);
}

bool spool_repeat(struct spool *spool, uint64_t chunk)
{
    struct part *part = TAILQ_FIRST(&spool->parts);

    while (part && part->chunk != chunk)
        part = TAILQ_NEXT(part, link);
    if (!part || part->repeated || part->acknowledged == 0)
        return false;
    part->repeated = true;
    part->acknowledged = 0;
    spool_rewind(spool);
    return true;
}

int64_t spool_awaited_since(const struct spool *spool)
{
    return spool->flights.count > 0 ? spool->flights.items[0].sent : INT64_MAX;
}

/* Only the last part can be acknowledged in full and still be there. */
bool spool_is_empty(const struct spool *spool)
{
    const struct part *oldest = TAILQ_FIRST(&spool->parts);

    return !oldest || oldest->acknowledged == oldest->size;
}

bool spool_has_backfill(const struct spool *spool)
{
    return !TAILQ_EMPTY(&spool->parts) && TAILQ_FIRST(&spool->parts)->backfill;
}

void spool_describe(const struct spool *spool, int64_t now, struct spool_state *state)
{
    const struct part *part;

    *state = (struct spool_state){.dropped = (int64_t)spool->dropped};
    TAILQ_FOREACH(part, &spool->parts, link)
    state->written += (int64_t)(part->written - MIN(part->written, part->acknowledged));
    if (spool->dropped > 0 && now - spool->dropped_at < SPOOL_DROP_SHOWN)
        snprintf(state->trouble, sizeof(state->trouble),
                 "it dropped %zu bytes of its oldest samples, and holds at most %zu; raise "
                 "spool_size, or check the state folder's disk",
                 spool->dropped, spool->bound);
    else if (spool->failure && now - spool->failed_at < SPOOL_DROP_SHOWN)
        snprintf(state->trouble, sizeof(state->trouble),
                 "it could not be written (%s); check the state folder", strerror(-spool->failure));
}
