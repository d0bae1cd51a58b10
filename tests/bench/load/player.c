/* Makes the frames of one simulated node, with the records that a daemon sends beside its values.
 */
#include "tests/bench/load/load.h"

#include <string.h>

#define UPTIME DAY /* at tick 0 */
#define SOURCES 16
#define JOB_NODES 100
#define JOB_REF 1
#define LAUNCH_REF 2
#define THREAD_START 7
#define FIRST_TID 1000
#define ROUND_TRIP (100 * USEC)

static uint32_t first_rank(const struct player *player, const struct load *load)
{
    return (uint32_t)(player->index % JOB_NODES * load->recording.ranks);
}

int player_init(struct player *player, const struct load *load, size_t index)
{
    const struct recording *recording = &load->recording;

    *player = (struct player){
        .index = index,
        .tick = load->ticks ? 0 : index * CHUNK_TICKS / load->nodes,
        .encoder = encoder_new(recording->interval),
        .columns = calloc(recording->count, sizeof(struct column)),
        .values = calloc(recording->count, sizeof(int64_t)),
    };
    if (!player->encoder || !player->columns || !player->values)
        return -ENOMEM;
    for (size_t i = 0; i < recording->count; i++) {
        struct subject *subject = &player->columns[i].subject;

        player->columns[i] = recording->columns[i];
        if (subject->scope == SCOPE_RANK) {
            subject->number += first_rank(player, load);
            subject->ref = LAUNCH_REF;
        } else if (subject->scope == SCOPE_THREAD) {
            subject->number += FIRST_TID;
            subject->ref = THREAD_START;
        }
    }
    return 0;
}

void player_free(struct player *player)
{
    encoder_free(player->encoder);
    free(player->columns);
    free(player->values);
}

static void state_job(const struct player *player, const struct load *load)
{
    uint32_t ranks = (uint32_t)load->recording.ranks;
    struct span span = {UPTIME, 0};
    struct record record = {RECORD_JOB, .job = {JOB_REF, span, .name = "solver"}};

    snprintf(record.job.id, sizeof(record.job.id), "%zu", player->index / JOB_NODES);
    encoder_record(player->encoder, &record);
    record = (struct record){RECORD_LAUNCH, .launch = {LAUNCH_REF, JOB_REF, span, ranks * JOB_NODES,
                                                       .token = "0", .name = "solver"}};
    encoder_record(player->encoder, &record);
    for (uint32_t i = 0; i < ranks; i++) {
        uint32_t rank = first_rank(player, load) + i, pid = FIRST_TID + i;

        record = (struct record){RECORD_RANK, .rank = {LAUNCH_REF, rank, pid, span, "solver"}};
        encoder_record(player->encoder, &record);
        record = (struct record){RECORD_TASK, .task = {pid, THREAD_START, pid, .job = JOB_REF,
                                                       .launch = LAUNCH_REF, .rank = (int32_t)rank,
                                                       .name = "solver", .role = ROLE_RANK_MAIN}};
        snprintf(record.task.affinity, sizeof(record.task.affinity), "%u", i);
        encoder_record(player->encoder, &record);
    }
}

static void state_chunk(const struct player *player, const struct load *load)
{
    for (int i = 0; i < SOURCES; i++) {
        struct record record = {.type = RECORD_SOURCE};

        snprintf(record.source.name, sizeof(record.source.name), "source%d", i);
        encoder_record(player->encoder, &record);
    }
    if (load->recording.ranks > 0)
        state_job(player, load);
}

static bool is_turn(const struct player *player, const struct load *load, int64_t period)
{
    return (player->tick + player->index) % (size_t)(period / load->recording.interval) == 0;
}

static void play_tick(struct player *player, const struct load *load)
{
    int64_t *values = player->values;
    int64_t time = load_time(load, player->tick);
    struct instant at = {time, time - load->start + UPTIME};
    bool begins = player->stated != encoder_chunk(player->encoder);

    if (begins)
        state_chunk(player, load);
    player->stated = encoder_chunk(player->encoder);
    if (begins || is_turn(player, load, ANCHOR_PERIOD))
        encoder_record(
            player->encoder,
            &(struct record){RECORD_ANCHOR, .anchor = {at.realtime, at.monotonic, at.monotonic,
                                                       (uint64_t)at.monotonic * 3, USEC}});
    if (is_turn(player, load, PING_PERIOD_MOST))
        encoder_record(player->encoder,
                       &(struct record){RECORD_OFFSET, .offset = {0, ROUND_TRIP / 2, at}});
    load_values(load, player->tick++, values);
    for (size_t i = 0; i < load->recording.count; i++)
        encoder_put(player->encoder, &player->columns[i], values[i]);
    encoder_tick(player->encoder, at);
}

int64_t player_frame(struct player *player, const struct load *load, struct buf *out,
                     struct frame_id *id)
{
    size_t first = player->tick;
    int r = 0;

    /* The first tick of all is only a base, and makes no frame. */
    while (r == 0) {
        do
            play_tick(player, load);
        while (player->tick % load->batch != 0);
        r = encoder_frame(player->encoder, player->tick == load->ticks, out, id);
    }
    return r < 0 ? r : (int64_t)((player->tick - first) * load->recording.count);
}
