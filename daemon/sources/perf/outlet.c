/* Gives each metric its columns: a count with the time that it covers, and its coverage. */
#include "daemon/sources/perf/outlet.h"

#include "base/text.h"

struct outlet {
    size_t count;
    struct gauge {
        size_t metric;
        struct column total, time, running, enabled;
    } gauges[];
};

/* The metrics that have a track of their own. */
static const struct {
    const char *name;
    enum counter total, time;
} named[] = {
    {"cycles", COUNTER_CYCLES, COUNTER_CYCLES_TIME},
    {"instructions", COUNTER_INSTRUCTIONS, COUNTER_INSTRUCTIONS_TIME},
    {"flops", COUNTER_FLOPS, COUNTER_FLOPS_TIME},
};

static void gauge_init(struct gauge *gauge, const struct subject *subject, const char *name)
{
    struct subject event = *subject;

    text_copy(event.name, sizeof(event.name), name);
    gauge->total = (struct column){.counter = COUNTER_EVENT, .subject = event};
    gauge->time = (struct column){.counter = COUNTER_EVENT_TIME, .subject = event};
    gauge->running = (struct column){.counter = COUNTER_EVENT_RUNNING, .subject = event};
    gauge->enabled = (struct column){.counter = COUNTER_EVENT_ENABLED, .subject = event};
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        if (text_equal(named[i].name, name)) {
            gauge->total = (struct column){.counter = named[i].total, .subject = *subject};
            gauge->time = (struct column){.counter = named[i].time, .subject = *subject};
        }
    }
}

struct outlet *outlet_new(const struct perf_plan *plan, const struct subject *subject, bool uncore)
{
    struct outlet *outlet = calloc(1, sizeof(*outlet) + plan->metric_count * sizeof(struct gauge));

    for (size_t i = 0; outlet && i < plan->metric_count; i++) {
        if (plan->metrics[i].uncore != uncore)
            continue;
        outlet->gauges[outlet->count].metric = i;
        gauge_init(&outlet->gauges[outlet->count++], subject, plan->metrics[i].name);
    }
    return outlet;
}

/* The seed gives the first tick after a gap its rise. Only rises matter, so the total may wrap. */
static void advance(struct encoder *encoder, struct column *column, int64_t rise)
{
    encoder_seed(encoder, column, column->state.value);
    encoder_put(encoder, column, (int64_t)((uint64_t)column->state.value + (uint64_t)rise));
}

void outlet_put(struct outlet *outlet, struct encoder *encoder, const struct counts *counts)
{
    for (size_t i = 0; i < outlet->count; i++) {
        struct gauge *gauge = &outlet->gauges[i];
        struct amount amount = counts ? counts->amounts[gauge->metric] : (struct amount){0};

        advance(encoder, &gauge->running, amount.running);
        advance(encoder, &gauge->enabled, amount.enabled);
        if (amount.unscheduled)
            continue;
        advance(encoder, &gauge->total, amount.count);
        advance(encoder, &gauge->time, counts ? counts->microseconds : 0);
    }
}
