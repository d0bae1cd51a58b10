/* A file that a daemon finds in its spool. */
#include "tests/fuzz/fuzz.h"

#include "base/fs.h"
#include "daemon/spool-file.h"
#include "daemon/spool.h"

#include <fcntl.h>

/* The spool names its files itself. */
static void write_file(int folder, struct reader input)
{
    AUTO(buf_free) struct buf frames = fuzz_mend_frames(input);
    AUTO(closedir_p) DIR *entries = NULL;

    require(spool_file_write(folder, 1, &(struct hello){.node = "n1"}, &frames, 0, false) == 0);
    entries = opendir(fuzz_path("."));
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (entry->d_name[0] != '.')
            fuzz_write(entry->d_name, reader_of(frames.data, frames.size));
    }
}

bool fuzz(struct reader input)
{
    static const struct hello own = {.node = "n1", .boot_id = "boot"};
    AUTO_CLOSE int folder = open(fuzz_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(spool_free_p) struct spool *spool = NULL;
    struct spool_state state;
    struct data data;
    size_t sent = 0;

    write_file(folder, input);
    spool = spool_new(folder, &own);
    require(spool);
    spool_rewind(spool);
    for (int64_t now = SEC; spool_next(spool, now, &data); now += SEC) {
        require(++sent <= reader_left(&input));
        spool_acknowledge(spool, data.id, now);
    }
    spool_describe(spool, SEC, &state);
    return sent > 0 && spool_is_empty(spool);
}
