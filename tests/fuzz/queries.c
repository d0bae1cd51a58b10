/* A request's path and query, put to a small store. */
#include "tests/fuzz/asking.h"

bool fuzz(struct reader input)
{
    static struct store *store;
    AUTO_FREE char *target = fuzz_text(input);

    if (!store) {
        AUTO(buf_free) struct buf frames = fuzz_corpus_file("frames/good-job");
        bool sound;

        store = asking_store(reader_of(frames.data, frames.size), &sound);
        require(sound);
    }
    return asking_get(store, target);
}
