/* Runs the sources in each tick, and keeps what every chunk must state again. */
#include "daemon/sampler.h"

#include "base/log.h"
#include "base/text.h"
#include "daemon/courier.h"

struct running_source {
    void *state;           /* NULL if it is not in the list */
    int64_t resting_until; /* by the monotonic clock, while it has nothing to measure */
    struct source_status *status;
    bool is_quiet; /* the status is SOURCE_OK without a note */
};

struct sampler {
    struct encoder *encoder;
    struct sample sample;
    struct error note;
    uint64_t stated_chunk;
    uint64_t framed_chunk;
    bool has_ticks; /* that are in no frame yet */
    bool end_chunk;

    int64_t anchored;    /* when, by the monotonic clock */
    struct anchor clock; /* in the latest tick */
    const struct courier_report *courier;
    struct source_status spool; /* it has no name until there is something to tell */

    struct source_status *statuses; /* apart, since a tick seldom needs them */
    struct running_source running[];
};

struct sampler *sampler_new(const struct source_setup *setup, unsigned set)
{
    AUTO(sampler_free_p) struct sampler *sampler = NULL;

    sampler = calloc(1, sizeof(*sampler) + source_count * sizeof(*sampler->running));
    if (!sampler)
        return NULL;
    sampler->courier = setup->courier;
    sampler->sample.note = &sampler->note;
    sampler->encoder = sampler->sample.encoder = encoder_new(setup->interval);
    sampler->statuses = calloc(source_count, sizeof(*sampler->statuses));
    if (!sampler->encoder || !sampler->statuses)
        return NULL;
    for (size_t i = 0; i < source_count; i++) {
        struct running_source *running = &sampler->running[i];

        running->status = &sampler->statuses[i];
        *running->status = (struct source_status){.state = SOURCE_OFF,
                                                  .reason = "not in the daemon's list of sources"};
        text_copy(running->status->name, sizeof(running->status->name), sources[i]->name);
        if (!sources_include(set, sources[i]))
            continue;
        running->state = sources[i]->create(setup);
        if (!running->state)
            return NULL;
    }
    return TAKE(sampler);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    for (size_t i = 0; i < source_count; i++) {
        if (sampler->running[i].state)
            sources[i]->destroy(sampler->running[i].state);
    }
    encoder_free(sampler->encoder);
    free(sampler->statuses);
    free(sampler);
}

/* Gives whether its status changed. */
static bool run_source(const struct source *source, struct running_source *running,
                       const struct sample *sample)
{
    struct source_status *status = running->status;
    enum source_state state = SOURCE_OK;
    const char *reason = sample->note->text;
    struct error err;
    int r;

    if (sample->at.monotonic < running->resting_until)
        return false;
    sample->note->text[0] = '\0';
    r = source->sample(running->state, sample, &err);
    if (r >= 0 && !reason[0] && running->is_quiet)
        return false;
    running->is_quiet = r >= 0 && !reason[0];
    if (r < 0) {
        state = r == -ENODEV ? SOURCE_OFF : SOURCE_FAILING;
        reason = err.text;
    }
    if (state == SOURCE_OFF)
        running->resting_until = sample->at.monotonic + SOURCE_REST;
    if (state == status->state && strncmp(status->reason, reason, sizeof(status->reason) - 1) == 0)
        return false;

    if (state == SOURCE_FAILING && status->state != SOURCE_FAILING)
        log_warning("the source %s is failing, and leaves a gap until it works: %s", source->name,
                    reason);
    else if (state == SOURCE_OK && status->state == SOURCE_FAILING)
        log_info("the source %s works again", source->name);
    status->state = state;
    text_copy(status->reason, sizeof(status->reason), reason);
    return true;
}

/* Slewing moves both clocks alike, so only a step changes the distance between them. */
static bool clock_stepped(const struct anchor *before, const struct anchor *now)
{
    int64_t step = (now->realtime - now->monotonic) - (before->realtime - before->monotonic);

    return llabs(step) > CLOCK_STEP_LEAST + before->error + now->error;
}

static void state_clocks(struct sampler *sampler, const struct anchor *now, bool new_chunk)
{
    bool stepped = sampler->sample.tick > 1 && clock_stepped(&sampler->clock, now);

    if (new_chunk || stepped || sampler->sample.final ||
        now->monotonic - sampler->anchored >= ANCHOR_PERIOD) {
        encoder_record(sampler->encoder, &(struct record){.type = RECORD_ANCHOR, .anchor = *now});
        sampler->anchored = now->monotonic;
    }
    sampler->clock = *now;
}

/* A spool in trouble shows wherever a failing source does. */
static void state_spool(struct sampler *sampler, bool new_chunk)
{
    const char *trouble = sampler->courier ? sampler->courier->spool.trouble : "";
    struct source_status *status = &sampler->spool;

    if (!text_equal(trouble, status->reason)) {
        *status = (struct source_status){"spool", trouble[0] ? SOURCE_FAILING : SOURCE_OK, ""};
        text_copy(status->reason, sizeof(status->reason), trouble);
    } else if (!new_chunk || !status->name[0]) {
        return;
    }
    encoder_record(sampler->encoder, &(struct record){.type = RECORD_SOURCE, .source = *status});
}

void sampler_tick(struct sampler *sampler, const struct anchor *now, bool final)
{
    bool new_chunk = sampler->stated_chunk != encoder_chunk(sampler->encoder);
    struct sample *sample = &sampler->sample;

    sample->elapsed = sample->tick ? now->monotonic - sample->at.monotonic : 0;
    sample->tick++;
    sample->at = (struct instant){now->realtime, now->monotonic};
    sample->final = final;
    state_clocks(sampler, now, new_chunk);
    for (size_t i = 0; i < source_count; i++) {
        struct running_source *running = &sampler->running[i];
        bool changed = running->state && run_source(sources[i], running, sample);

        if (changed || new_chunk)
            encoder_record(sampler->encoder,
                           &(struct record){.type = RECORD_SOURCE, .source = *running->status});
    }
    state_spool(sampler, new_chunk);
    encoder_tick(sampler->encoder, sample->at);
    sampler->stated_chunk = encoder_chunk(sampler->encoder);
    sampler->has_ticks = sample->tick > 1;
}

bool sampler_urgent(const struct sampler *sampler)
{
    return encoder_urgent(sampler->encoder);
}

int sampler_frame(struct sampler *sampler, struct buf *out, struct frame_id *id)
{
    bool last = sampler->end_chunk || sampler->sample.final;

    /* Only a tick states the jobs, and a chunk's first frame must have them. */
    if (!sampler->has_ticks)
        return 0;
    sampler->has_ticks = false;
    sampler->end_chunk = false;
    sampler->framed_chunk = encoder_chunk(sampler->encoder);
    return encoder_frame(sampler->encoder, last, out, id);
}

void sampler_end_chunk(struct sampler *sampler)
{
    sampler->end_chunk = sampler->framed_chunk == encoder_chunk(sampler->encoder);
}
