/* Chooses the spool's next frame, and keeps track of those on their way. */
#include "base/text.h"
#include "daemon/spool-parts.h"

static struct part *next_part(struct spool *spool, bool backfill, int64_t now)
{
    for (struct part *part = TAILQ_FIRST(&spool->parts), *next; part; part = next) {
        next = TAILQ_NEXT(part, link);
        if (part->backfill == backfill && part->sent < part->size &&
            (part->frames.size > 0 || spool_load(spool, part, now)))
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
            spool_settle(spool, flights[i].part);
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
