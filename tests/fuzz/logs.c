/* The files that the agent leaves, made into an archive, and those that a run puts beside that. */
#include "tests/fuzz/fuzz.h"

#include "analysis/annex.h"
#include "base/fs.h"
#include "base/text.h"
#include "trace/assemble.h"
#include "trace/statistics.h"

#include <fcntl.h>

#define RANKS_TRIED 64 /* a launch that claims more takes long, and shows nothing new */

static void mend_checksums(const char *path)
{
    AUTO(closedir_p) DIR *folder = opendir(path);

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_CLOSE int fd = openat(dirfd(folder), entry->d_name, O_RDWR | O_CLOEXEC);
        static struct log_summary summary;

        if (!strstr(entry->d_name, ".rank") ||
            pread(fd, &summary, sizeof(summary), 0) != sizeof(summary))
            continue;
        summary.checksum = log_checksum(&summary.identity);
        require(pwrite(fd, &summary, sizeof(summary), 0) == sizeof(summary));
    }
}

static bool assembles(struct reader input)
{
    AUTO(log_folder_free_p) struct log_folder *folder = NULL;
    const struct log_launch *launch;
    struct error err;

    mend_checksums(fuzz_unpack(input, "logs"));
    if (log_folder_scan(fuzz_path("logs"), &folder, &err) < 0 || folder->launches.count == 0 ||
        folder->launches.items->size > RANKS_TRIED)
        return false;
    launch = folder->launches.items;
    require(fs_make_folder(fuzz_path("out"), 0700, &err) == 0);
    return assemble_launch(launch, &(struct assemble_job){"7", launch->start, launch->end},
                           fuzz_path("out"), &err) == 0 &&
           folder->warnings.count == 0;
}

static bool has_statistics(const char *folder)
{
    AUTO(statistics_close_p) struct statistics *statistics = NULL;
    const struct statistics_rank *rank;
    struct error err;
    int r = statistics_open(folder, &statistics, &err);

    while (statistics && (r = statistics_next(statistics, &rank, &err)) > 0)
        continue;
    return statistics && r == 0;
}

bool fuzz(struct reader input)
{
    AUTO(annex_free) struct annex annex = {0};

    return annex_decode(input.at, reader_left(&input), &annex) == 0 || assembles(input) ||
           has_statistics(fuzz_path("logs"));
}
