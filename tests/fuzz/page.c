/* The memory that an agent shares with the daemon: its fields, its first threads and calls. */
#include "tests/fuzz/fuzz.h"

#include "daemon/agents/reading.h"

#define FIELDS (offsetof(struct live_page, thread) + 4 * sizeof(struct live_thread))
#define CALLS (4 * LIVE_CALL_NAME_SIZE)

static void overlay(void *to, size_t size, struct reader *input)
{
    size_t taken = MIN(size, reader_left(input));

    memcpy(to, reader_part(input, taken).at, taken);
}

bool fuzz(struct reader input)
{
    static struct live_page live;
    AUTO(encoder_free_p) struct encoder *encoder = encoder_new(SEC);
    struct agent_page page = {.live = &live};
    struct reading reading = {.page = &page, .listed = true};
    struct sample sample = {.encoder = encoder, .elapsed = SEC};

    require(encoder);
    memset(&live, 0, FIELDS);
    memset(live.calls, 0, CALLS);
    reading_place(&reading, 1, 0);
    for (sample.tick = 1; reader_left(&input) > 0; sample.tick++) {
        uint64_t now = sample.tick * SEC;
        const struct timers timers = {{now, 3 * now}, {now - SEC, 3 * (now - SEC)}};
        int64_t before = reading.mpi_time;

        overlay(&live, FIELDS, &input);
        overlay(live.calls, CALLS, &input);
        sample.at = (struct instant){(int64_t)now, (int64_t)now};
        reading_put(&reading, &timers, &sample);
        encoder_tick(encoder, sample.at);
        require(reading.mpi_time >= before);
    }
    return reading.mpi_time > 0;
}
