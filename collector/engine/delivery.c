/* Decides what follows each answer of a receiver. */
#include "collector/engine/delivery.h"

#include "base/clock.h"
#include "base/hash.h"

void delivery_free(struct delivery *delivery)
{
    endpoint_close(&delivery->endpoint);
    writing_free(&delivery->writing);
}

/*
 * A connection that lasts shows that the receiver has not restarted. VictoriaMetrics ends each one
 * after two minutes and says so; the next is then opened at once, and takes over the watch.
 */
static int post(struct delivery *delivery, struct writing *writing, struct error *err)
{
    AUTO(writing_free) struct writing empty = {0};
    struct endpoint *endpoint = &delivery->endpoint;
    int r = writing_post(writing, endpoint, err);

    delivery->disturbances += (r == -EAGAIN && !endpoint->throttled) || endpoint->reconnected;
    if (r == 0 && endpoint->closing)
        delivery->disturbances += writing_post(&empty, endpoint, err) < 0;
    return r;
}

/* Collectors that lost the receiver together must not come back together. */
static int back_off(struct delivery *delivery, const char *failure)
{
    int64_t pause = MIN(MAX(2 * delivery->pause, RELAY_RETRY_LEAST), RELAY_RETRY_MOST);

    if (delivery->worker->stopping)
        return -ECANCELED;
    outlet_wrote(delivery->outlet, 0, failure);
    delivery->pause = pause;
    pause -= (int64_t)(hash_unique() % (uint64_t)(pause / 2));
    return worker_pause(delivery->worker, MAX(pause, delivery->endpoint.retry_after)) ? -EAGAIN
                                                                                      : -ECANCELED;
}

/*
 * A refused request must not be repeated. But if an empty one is refused too, the fault is in the
 * address or the credentials and not in the samples: they wait, and only empty ones are sent.
 */
static int weigh_refusal(struct delivery *delivery, const char *reason)
{
    AUTO(writing_free) struct writing empty = {0};
    struct error err;
    int r = post(delivery, &empty, &err);

    if (r != -EPERM) {
        if (delivery->writing.samples > 0)
            outlet_refused(delivery->outlet, delivery->writing.samples, reason);
        writing_clear(&delivery->writing);
        return 0;
    }
    do {
        if (back_off(delivery, err.text) == -ECANCELED)
            return -ECANCELED;
    } while (post(delivery, &empty, &err) < 0);
    return -EAGAIN;
}

int delivery_try(struct delivery *delivery)
{
    struct error err;
    int r = post(delivery, &delivery->writing, &err);

    if (r == -EPERM)
        return weigh_refusal(delivery, err.text);
    if (r == -ENOMEM)
        return r;
    if (r < 0)
        return back_off(delivery, err.text);
    outlet_wrote(delivery->outlet, delivery->writing.samples, NULL);
    writing_clear(&delivery->writing);
    delivery->succeeded = clock_now(CLOCK_REALTIME);
    delivery->pause = 0;
    return 0;
}

int delivery_send(struct delivery *delivery)
{
    int r;

    while ((r = delivery_try(delivery)) == -EAGAIN)
        continue;
    return r;
}

int delivery_end_series(struct delivery *delivery)
{
    writing_end(&delivery->writing);
    return delivery->writing.request.size >= RELAY_REQUEST_SIZE ? delivery_send(delivery) : 0;
}
