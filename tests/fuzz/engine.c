/*
 * What the engine answers. The file "entries" is a message of the journal once it is unpacked, and
 * each other file is the answer to any request for the series that it is named after.
 */
#include "tests/fuzz/asking.h"

#include "base/text.h"
#include "collector/engine/rebuild.h"
#include "collector/engine/replay.h"

static struct reader files;
static const struct service_address address = {.url = "http://engine", .key = "engine"};

static struct reader file_named_in(const struct buf *text)
{
    struct fuzz_file file;

    for (struct reader rest = files; fuzz_next_file(&rest, &file);) {
        if (memmem(text->data, text->size, file.name, strlen(file.name)))
            return file.bytes;
    }
    return reader_of("", 0);
}

/* The linker sends the calls of endpoint_post() here. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
__typeof__(endpoint_post) __wrap_endpoint_post;

int __wrap_endpoint_post(struct endpoint *endpoint, const char *const *headers UNUSED,
                         const struct buf *body, struct error *err UNUSED)
{
    struct reader answer = file_named_in(body);

    buf_clear(&endpoint->answer);
    buf_put(&endpoint->answer, answer.at, reader_left(&answer));
    buf_put_u8(&endpoint->answer, 0);
    endpoint->answer.size--;
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static int walk(struct remote *remote UNUSED, struct walker *walker, const struct stretch *stretch,
                block_visit *visit, void *data)
{
    AUTO(endpoint_close) struct endpoint endpoint = {.address = &address};

    return rebuild_walk(&endpoint, walker, stretch, visit, data);
}

static bool reads_the_journal(void)
{
    AUTO(endpoint_close) struct endpoint endpoint = {.address = &address};
    AUTO(buf_free) struct buf entries = {0};
    message_names names = {0};
    struct error err;
    bool sound = journal_list(&endpoint, 0, 0, &names, &err) == 0 && names.count > 0 &&
                 journal_read(&endpoint, names.items[0], &entries, &err) == 0;

    free(names.items);
    return sound;
}

/* Whatever another collector wrote, it must not keep this one from the messages after it. */
static void replay_entries(struct store *store)
{
    struct message message = {.name = {.stamp = 1, .collector = 1}};
    struct reader entries = file_named_in(&(struct buf){.data = (uint8_t *)"entries", .size = 7});
    struct error err;

    buf_put(&message.entries, entries.at, reader_left(&entries));
    db_begin(store->writer);
    require(replay_message(store, &message, &err) == 0 && db_commit(store->writer, &err) == 0);
    buf_free(&message.entries);
}

bool fuzz(struct reader input)
{
    static struct remote remote = {.walk = walk};
    AUTO(store_close_p) struct store *store = NULL;
    struct error err;
    bool sound;

    files = input;
    fuzz_folder();
    require(store_open(fuzz_path("store"), STORE_PORTABLE, &store, &err) == 0);
    store->remote = &remote;
    replay_entries(store);
    sound = asking_all(store);
    return reads_the_journal() && sound;
}
