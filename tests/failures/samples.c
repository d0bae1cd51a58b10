/* Makes the frames of a node that exists only in tests. */
#include "tests/failures/samples.h"

#include "base/text.h"
#include "tests/failures/saboteur.h"
#include "wire/record.h"

#define UPTIME 1000
#define JOB_REF 1
#define LAUNCH_REF 2

const struct hello samples_hello = {.node = "n1", .boot_id = "boot", .cpus = 4};

static const struct column_head columns[] = {
    {COUNTER_MEM_USED, {.scope = SCOPE_NODE}, .has_base = true},
    {COUNTER_TASK_RSS, {.scope = SCOPE_RANK, 0, LAUNCH_REF}, .has_base = true},
    {COUNTER_TASK_CPU_USR, {.scope = SCOPE_RANK, 0, LAUNCH_REF}, .has_base = true},
    {COUNTER_TASK_CPU_USR, {.scope = SCOPE_THREAD, SAMPLES_PID, 7}, .has_base = true},
};

double samples_value(const char *track, unsigned tick)
{
    if (text_equal(track, "task_cpu_usr"))
        return 2 * tick + 1;
    return (text_equal(track, "mem_used") ? 900000 : 5000) + 13 * (tick + 1) * (tick + 1);
}

static int64_t count_at(enum counter counter, int64_t second)
{
    if (counter == COUNTER_TASK_CPU_USR)
        return 10000 * second * second;
    return (counter == COUNTER_MEM_USED ? 900000 : 5000) + 13 * second * second;
}

static struct instant instant_at(int64_t second)
{
    return (struct instant){(SAMPLES_START + second) * SEC, (UPTIME + second) * SEC};
}

static void put_head(struct buf *out, int64_t second)
{
    const struct instant at = instant_at(second);
    const struct span span = {UPTIME * SEC, 0};
    const struct record statements[] = {
        {RECORD_ANCHOR, .anchor = {at.realtime, at.monotonic, .raw = at.monotonic}},
        {RECORD_OFFSET, .offset = {0, 10 * USEC, at}},
        {RECORD_SOURCE, .source = {.name = "memory"}},
        {RECORD_JOB, .job = {JOB_REF, span, .id = "7", .name = "solver"}},
        {RECORD_LAUNCH, .launch = {LAUNCH_REF, JOB_REF, span, 1, .token = "t", .name = "solver"}},
        {RECORD_RANK, .rank = {LAUNCH_REF, 0, SAMPLES_PID, span, "solver"}},
        {RECORD_TASK, .task = {SAMPLES_PID, 7, SAMPLES_PID, .job = JOB_REF, .launch = LAUNCH_REF,
                               .name = "solver"}},
    };

    record_write(out, &(struct record){RECORD_CHUNK, .chunk = {SEC, at}});
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        struct record record = {RECORD_COLUMN, .column = columns[i]};

        record.column.base = count_at(columns[i].counter, second);
        record_write(out, &record);
    }
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        record_write(out, &statements[i]);
}

static void put_tick(struct buf *out, int64_t second)
{
    AUTO(buf_free) struct buf values = {0};

    for (size_t i = 0; i < COUNT_OF(columns); i++)
        tick_put(&values, 0,
                 count_at(columns[i].counter, second) - count_at(columns[i].counter, second - 1));
    record_write(out, &(struct record){RECORD_TICK, .tick = {instant_at(second),
                                                             reader_of(values.data, values.size)}});
}

struct data samples_frame(unsigned number, struct buf *records)
{
    AUTO(saboteur_resume) bool paused UNUSED = saboteur_pause();
    const struct frame_id id = {1 + number / CHUNK_FRAMES, number % CHUNK_FRAMES};
    const int64_t second = (int64_t)number * FRAME_TICKS;

    buf_clear(records);
    if (id.index == 0)
        put_head(records, second);
    for (int tick = 1; tick <= FRAME_TICKS; tick++)
        put_tick(records, second + tick);
    return (struct data){id, id.index == CHUNK_FRAMES - 1,
                         .records = reader_of(records->data, records->size)};
}
