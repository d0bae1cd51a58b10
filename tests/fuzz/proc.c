/*
 * The text of /proc and /sys. A file named "tick" takes a tick on those before it, "job" holds the
 * cgroups of a job's process, and "counters" a list of hardware counters to plan for.
 */
#include "tests/fuzz/fuzz.h"

#include "base/text.h"
#include "daemon/sampler.h"
#include "daemon/sources/perf/plan.h"
#include "daemon/sources/threadfile.h"

#include <fcntl.h>

#define SOURCES                                                                                    \
    "cpu,memory,disk,net,load,infiniband,pressure,fs,paging,tcp,numa,energy,interrupts,frequency," \
    "link,daemon,cgroup"
#define TICKS_MAX 8

static bool read_as_a_threads(struct reader bytes)
{
    AUTO_FREE char *text = fuzz_text(bytes);
    struct thread_row row = {0};

    return thread_stat_parse(text, &row) + thread_schedstat_parse(text, &row) +
           thread_sched_parse(text, &row) + thread_status_parse(text, &row) +
           thread_io_parse(text, &row);
}

static void read_as_a_jobs(struct reader bytes, int root, struct census_job *job)
{
    AUTO_FREE char *text = fuzz_text(bytes);

    grant_from_cgroups(&job->grant, root, text);
    grant_from_environment(&job->grant, (struct environment){text, reader_left(&bytes)});
    text_copy(job->cgroup, sizeof(job->cgroup), job->grant.job_cgroup);
}

static size_t plan_counters(struct reader bytes, int root)
{
    AUTO_FREE char *list = fuzz_text(bytes);
    AUTO(perf_plan_free) struct perf_plan plan = {0};
    struct error err;

    return perf_plan_make(&plan, list, root, NULL, &err) == 0 ? plan.sets.count : 0;
}

/* Whatever the kernel said, the collector must be able to read the frame. Gives its columns. */
static size_t take_tick(struct sampler *sampler, struct anchor *clock)
{
    AUTO(buf_free) struct buf bytes = {0};
    struct record record;
    struct frame_id id;
    struct frame frame;
    size_t columns = 0;
    int r;

    clock->realtime += SEC;
    clock->monotonic += SEC;
    sampler_tick(sampler, clock, false);
    if (sampler_frame(sampler, &bytes, &id) <= 0)
        return 0;
    require(frame_read(bytes.data, bytes.size, &frame, NULL) == (int)bytes.size);
    while ((r = record_read(&frame.data.records, &record)) > 0)
        columns += record.type == RECORD_COLUMN;
    require(r == 0);
    return columns;
}

bool fuzz(struct reader input)
{
    AUTO_CLOSE int root = open(fuzz_folder(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct census_job job = {.ref = 1};
    struct census census = {.jobs = {.items = &job, .count = 1}};
    struct fabric fabric = {0};
    const struct source_setup setup = {.root = root,
                                       .interval = SEC,
                                       .boot_id = "boot",
                                       .census = &census,
                                       .fabric = &fabric,
                                       .helper_wait = MINUTE};
    struct anchor clock = {.realtime = 1800000000 * SEC, .monotonic = 1000 * SEC};
    AUTO(sampler_free_p) struct sampler *sampler = NULL;
    struct fuzz_file file;
    size_t found = 0;
    unsigned set;

    require(sources_parse(SOURCES, &set, NULL) == 0);
    for (int ticks = 0; ticks < TICKS_MAX && fuzz_next_file(&input, &file);) {
        if (text_equal(file.name, "thread")) {
            found += read_as_a_threads(file.bytes);
        } else if (text_equal(file.name, "job")) {
            read_as_a_jobs(file.bytes, root, &job);
        } else if (text_equal(file.name, "counters")) {
            found += plan_counters(file.bytes, root);
        } else if (text_equal(file.name, "tick")) {
            sampler = sampler ?: sampler_new(&setup, set);
            found += take_tick(sampler, &clock);
            ticks++;
        } else {
            fuzz_write(file.name, file.bytes);
        }
    }
    return found > 0;
}
