/*
 * What a daemon sends: ingest, sealing, and every route that then reads it. An input of even length
 * comes over a link to a service with a low limit on series, and any other as a run's file.
 */
#include "tests/fuzz/asking.h"

#include "cli/run/tail.h"
#include "collector/ingest.h"

#define SERIES_LIMIT 6

static bool comes_as_a_file(struct reader input)
{
    bool sound;
    AUTO(store_close_p) struct store *store = asking_store(input, &sound);
    AUTO(tails_free) struct tails tails = {0};

    require(tails_find(&tails, fuzz_path(".")) == 0 && tails.list.count == 1);
    sound &= tail_catch_up(tails.list.items) == 0;
    return asking_all(store) && sound;
}

/* As a link does, it goes on past a frame that is refused. */
static bool take_frames(const struct ingest *ingest, struct sender *sender, struct reader input)
{
    AUTO(buf_free) struct buf bytes = fuzz_mend_frames(input);
    struct frame frame;
    struct error err;
    bool sound = true;
    size_t used = 0;

    for (int size; (size = frame_read(bytes.data + used, bytes.size - used, &frame, &err)) > 0;) {
        used += (size_t)size;
        if (frame.type == FRAME_HELLO)
            sound &= ingest_hello(ingest, sender, &frame.hello, &err) == 0;
        else if (frame.type == FRAME_DATA)
            sound &= ingest_data(ingest, sender, &frame.data, &err) == INGEST_STORED;
    }
    require(ingest_commit(ingest, &err) == 0);
    return sound;
}

/* The routes read the open chunks, and then those sealed early. */
static bool comes_over_a_link(struct reader input)
{
    AUTO(store_close_p) struct store *store = NULL;
    struct sender sender = {0};
    struct error err;
    bool sound;

    fuzz_folder();
    require(store_open(fuzz_path("store"), STORE_SERVICE, &store, &err) == 0);
    store->series_limit = SERIES_LIMIT;
    sound = take_frames(&(struct ingest){store->writer}, &sender, input);
    sound &= asking_all(store);
    db_begin(store->writer);
    while (chunks_seal_of_node(store, sender.node))
        continue;
    require(db_commit(store->writer, &err) == 0);
    return asking_all(store) && sound;
}

bool fuzz(struct reader input)
{
    return reader_left(&input) % 2 ? comes_as_a_file(input) : comes_over_a_link(input);
}
