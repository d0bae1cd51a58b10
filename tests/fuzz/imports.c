/* What `rankmon import` sends: the collector's check of it, and the routes that read it. */
#include "tests/fuzz/asking.h"

#include "base/text.h"
#include "timeline/timeline.h"

#include <fcntl.h>
#include <zlib.h>

static bool passes_the_check(const char *path)
{
    AUTO(timeline_close) struct timeline_file timeline = {.fd = open(path, O_RDONLY | O_CLOEXEC)};

    return timeline_read_head(&timeline) == 0 && timeline_check(&timeline) == 0;
}

bool fuzz(struct reader input)
{
    static const char *const routes[] = {"traces", "timeline?width=64", "profile", "report"};
    static struct store *store;
    static char *name;
    AUTO(buf_free) struct buf file = {0};
    bool sound = true;

    if (!store) {
        AUTO(buf_free) struct buf frames = fuzz_corpus_file("frames/good-job");
        AUTO_ROWS sqlite3_stmt *job = NULL;

        store = asking_store(reader_of(frames.data, frames.size), &sound);
        job = db_select(store->writer, "SELECT key FROM jobs");
        require(db_next(store->writer, job));
        name = text_format("store/" TIMELINE_FOLDER "/0/%s." TIMELINE_ID, row_text(job, 0),
                           (uint64_t)1);
    }
    if (reader_left(&input) < TIMELINE_SUMMARY_SIZE)
        return false;
    buf_put(&file, input.at, reader_left(&input));
    fuzz_set_u32(
        file.data + TIMELINE_CHECKED_FROM - sizeof(uint32_t),
        (uint32_t)crc32_z(0, file.data + TIMELINE_CHECKED_FROM, file.size - TIMELINE_CHECKED_FROM));
    if (!passes_the_check(fuzz_write(name, reader_of(file.data, file.size))))
        return false;
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        AUTO_FREE char *target = text_format("/api/v1/jobs/7/%s", routes[i]);

        sound &= asking_get(store, target);
    }
    return sound;
}
