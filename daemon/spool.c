/* Keeps track of each waiting chunk: how much of it is written, and when it may go. */
#include "base/log.h"
#include "base/text.h"
#include "daemon/spool-file.h"
#include "daemon/spool-parts.h"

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
    detach_part(spool, part);
    part->filed = part->synced = false;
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
        part->filed = part->synced = part->ended = part->backfill = true;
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

bool spool_settle(struct spool *spool, struct part *part)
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
        part = spool_settle(spool, part) ? NULL : part;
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
    part->synced = false;
    part->ended = data->last;
    spool->size += size;
    make_room(spool, now);
}

static int write_part(struct spool *spool, struct part *part, bool sync)
{
    struct hello hello = spool->own;
    int r;

    if (part->synced || (part->written == part->size && !sync) || part->acknowledged == part->size)
        return 0;
    /* One that was recalled may be of an earlier boot. */
    text_copy(hello.boot_id, sizeof(hello.boot_id), part->boot_id);
    part->filed = true;
    r = spool_file_write(spool->folder, part->number, &hello, &part->frames, part->written, sync);
    /* After a sync has failed, the kernel may drop what it was given before, too. */
    if (r == -ENOENT || (r < 0 && sync))
        part->written = 0;
    if (r < 0)
        return r;
    part->written = part->size;
    part->synced = sync;
    return 0;
}

/* Frames that are on their way stay, so that they can be kept once they are acknowledged. */
static void unload(struct part *part)
{
    if (part->ended && part->filed && part->synced && part->sent == part->acknowledged)
        buf_free(&part->frames);
}

int spool_write(struct spool *spool, int64_t now, bool final)
{
    struct part *part;
    int r = 0;

    if (spool->folder < 0)
        return -ENOENT;
    if (spool->failure && !final && now - spool->failed_at < SPOOL_RETRY)
        return spool->failure;
    for (part = TAILQ_FIRST(&spool->parts); r == 0 && part; part = TAILQ_NEXT(part, link)) {
        r = write_part(spool, part, final || part->ended);
        unload(part);
    }
    if (r < 0 && !spool->failure)
        log_warning("samples wait in memory, since the spool cannot be written: %s", strerror(-r));
    spool->failure = r;
    spool->failed_at = now;
    return r;
}

bool spool_load(struct spool *spool, struct part *part, int64_t now)
{
    struct hello hello = {0};
    struct error err;
    int r = spool_file_read(spool->folder, part->number, &hello, &part->frames, &err);

    if (r == -ENOMEM || r == -EMFILE || r == -ENFILE) {
        buf_free(&part->frames);
        return false;
    }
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
    return !spool_settle(spool, part) && part->sent < part->size;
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
