/* The source cgroup: what a job was given, and what the kernel counts for its cgroups. */
#include "base/cpuset.h"
#include "base/fs.h"
#include "base/hash.h"
#include "daemon/sources/procfile.h"
#include "daemon/sources/rise.h"
#include "daemon/sources/source.h"

#include <fcntl.h>

#define COUNTERS (COUNTER_JOB_NODES - COUNTER_CGROUP_CPU + 1)

enum which {
    OF_JOB,    /* its scheduler's */
    OF_QUOTA,  /* the one with its CPU quota, else its scheduler's */
    OF_MEMORY, /* its scheduler's, else the one with its memory limit */
};

/* Each counter comes from the first of its rows that can be read: version 2, then version 1. */
static const struct reading {
    enum counter counter;
    enum which cgroup;
    int depth; /* of the cgroups below that must be added, where the kernel does not */
    const char *hierarchy;
    const char *file;
    const char *key;
    int64_t divisor; /* 0 for a level */
} readings[] = {
    {COUNTER_CGROUP_CPU, OF_JOB, 0, "", "cpu.stat", "usage_usec ", 1},
    {COUNTER_CGROUP_CPU, OF_JOB, 0, "/cpuacct", "cpuacct.usage", "", USEC},
    {COUNTER_CGROUP_THROTTLED, OF_QUOTA, 0, "", "cpu.stat", "throttled_usec ", 1},
    {COUNTER_CGROUP_THROTTLED, OF_QUOTA, 0, "/cpu", "cpu.stat", "throttled_time ", USEC},
    {COUNTER_CGROUP_MEMORY, OF_MEMORY, 0, "", "memory.current", "", 0},
    {COUNTER_CGROUP_MEMORY, OF_MEMORY, 0, "/memory", "memory.usage_in_bytes", "", 0},
    {COUNTER_CGROUP_MEMORY_LIMIT, OF_MEMORY, 0, "", "memory.max", "", 0},
    {COUNTER_CGROUP_MEMORY_LIMIT, OF_MEMORY, 0, "/memory", "memory.limit_in_bytes", "", 0},
    {COUNTER_CGROUP_OOM_KILLS, OF_MEMORY, 0, "", "memory.events", "oom_kill ", 1},
    /* A step, and its tasks. */
    {COUNTER_CGROUP_OOM_KILLS, OF_MEMORY, 2, "/memory", "memory.oom_control", "oom_kill ", 1},
};

struct job_series {
    uint64_t ref;
    uint64_t listed;  /* the latest tick in which the census had it */
    int64_t surveyed; /* when the next three were read, which seldom change */
    int64_t quota, cpus, cores;
    uint64_t grant; /* the hash of what they were read for */
    struct series {
        struct column column;
        uint64_t path; /* the hash of its cgroup's */
        uint64_t read; /* the latest tick in which it was, or 0 */
        uint64_t last;
        int64_t total;
    } series[COUNTERS];
};

struct cgroups {
    const struct source_setup *setup;
    ARRAY(struct job_series) jobs;
    struct buf text;
};

static void *cgroups_create(const struct source_setup *setup)
{
    struct cgroups *cgroups = calloc(1, sizeof(*cgroups));

    if (cgroups)
        cgroups->setup = setup;
    return cgroups;
}

static void cgroups_destroy(void *state)
{
    struct cgroups *cgroups = state;

    free(cgroups->jobs.items);
    buf_free(&cgroups->text);
    free(cgroups);
}

/* NOLINTNEXTLINE(misc-no-recursion): the table bounds the depth */
static bool read_value(struct cgroups *cgroups, const struct reading *reading, int at,
                       const char *path, int depth, uint64_t *value)
{
    const struct dirent *entry;
    DIR *folder;

    if (procfile_load(at, &cgroups->text, "%s/%s", path, reading->file) < 0 ||
        !scan_keyed((const char *)cgroups->text.data, reading->key, value))
        return false;
    if (depth == 0)
        return true;
    folder = fs_open_folder(at, path);
    if (!folder)
        return false;
    while ((entry = readdir(folder))) {
        uint64_t more;

        if (entry->d_type == DT_DIR && entry->d_name[0] != '.' &&
            read_value(cgroups, reading, dirfd(folder), entry->d_name, depth - 1, &more))
            *value += more;
    }
    closedir(folder);
    return true;
}

static const char *cgroup_of(const struct census_job *job, enum which which)
{
    if (which == OF_QUOTA && job->grant.quota_cgroup[0])
        return job->grant.quota_cgroup;
    return which == OF_MEMORY && !job->cgroup[0] ? job->grant.memory_cgroup : job->cgroup;
}

static struct series *series_for(struct job_series *job, enum counter counter)
{
    struct series *series = &job->series[counter - COUNTER_CGROUP_CPU];

    if (!series->column.counter)
        series->column =
            (struct column){.counter = counter, .subject = {.scope = SCOPE_JOB, .ref = job->ref}};
    return series;
}

/* Gives whether there was anything to read. */
static bool sample_job(struct cgroups *cgroups, struct job_series *job,
                       const struct census_job *listed, const struct sample *sample)
{
    bool any = false;

    for (const struct reading *row = readings; row < readings + COUNT_OF(readings); row++) {
        struct series *series = series_for(job, row->counter);
        const char *cgroup = cgroup_of(listed, row->cgroup);
        char path[CGROUP_PATH_SIZE + sizeof(CGROUP_MOUNTS "/cpuacct")];
        uint64_t value;

        snprintf(path, sizeof(path), CGROUP_MOUNTS "%s%s", row->hierarchy, cgroup);
        if (!cgroup[0] || series->read == sample->tick ||
            !read_value(cgroups, row, cgroups->setup->root, path, row->depth, &value) ||
            value >= CGROUP_UNLIMITED)
            continue;
        if (series->path != hash_text(0, path)) {
            series->path = hash_text(0, path);
            series->last = value;
        }
        series->read = sample->tick;
        series->total += rise_of(&series->last, value, 0, CGROUP_UNLIMITED);
        encoder_put(sample->encoder, &series->column,
                    row->divisor ? series->total / row->divisor : (int64_t)value);
        any = true;
    }
    return any;
}

/* "" if it cannot be read. It holds until the next call. */
static const char *text_of(struct cgroups *cgroups, const char *hierarchy, const char *cgroup,
                           const char *file)
{
    return cgroup[0] && procfile_load(cgroups->setup->root, &cgroups->text, CGROUP_MOUNTS "%s%s/%s",
                                      hierarchy, cgroup, file) == 0
               ? (const char *)cgroups->text.data
               : "";
}

/* In thousandths of a CPU; 0 for none. */
static int64_t read_quota(struct cgroups *cgroups, const char *cgroup)
{
    const char *text = text_of(cgroups, "", cgroup, "cpu.max");
    uint64_t times[2];

    if (scan_numbers(&text, times, 2) < 2 &&
        !(scan_keyed(text_of(cgroups, "/cpu", cgroup, "cpu.cfs_quota_us"), "", &times[0]) &&
          scan_keyed(text_of(cgroups, "/cpu", cgroup, "cpu.cfs_period_us"), "", &times[1])))
        return 0;
    return times[1] > 0 && times[0] < INT64_MAX / 1000 ? (int64_t)(1000 * times[0] / times[1]) : 0;
}

/* Sets `*first` too, if there is any. */
static int64_t count_cpus(const char *list, int *first)
{
    struct cpuset set;
    int64_t count = 0;

    if (cpuset_parse(list, &set) < 0)
        return 0;
    CPUSET_EACH (cpu, &set) {
        if (count++ == 0)
            *first = cpu;
    }
    return count;
}

/* A scheduler that does not confine its jobs leaves every CPU in their cpusets. */
static void survey_grant(struct cgroups *cgroups, struct job_series *job,
                         const struct census_job *listed)
{
    int first = 0;
    int64_t confined = count_cpus(text_of(cgroups, "", listed->cgroup, "cpuset.cpus"), &first);
    int64_t threads = 1;

    if (confined == 0)
        confined = count_cpus(text_of(cgroups, "/cpuset", listed->cgroup, "cpuset.cpus"), &first);
    job->quota = read_quota(cgroups, cgroup_of(listed, OF_QUOTA));
    job->cpus = listed->grant.cpus > 0 ? listed->grant.cpus : confined;
    if (job->cpus > 0 &&
        procfile_load(cgroups->setup->root, &cgroups->text,
                      "sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", first) == 0)
        threads = count_cpus((const char *)cgroups->text.data, &first);
    job->cores = (job->cpus + MAX(threads, 1) - 1) / MAX(threads, 1);
}

static void put_if_known(struct job_series *job, enum counter counter, int64_t value,
                         const struct sample *sample)
{
    if (value > 0)
        encoder_put(sample->encoder, &series_for(job, counter)->column, value);
}

static void sample_grant(struct cgroups *cgroups, struct job_series *job,
                         const struct census_job *listed, const struct sample *sample)
{
    uint64_t grant = hash_text(hash_text(hash_number(1, listed->grant.cpus), listed->cgroup),
                               listed->grant.quota_cgroup);

    if (grant != job->grant || sample->at.monotonic - job->surveyed >= SURVEY_RESCAN) {
        job->grant = grant;
        survey_grant(cgroups, job, listed);
        job->surveyed = sample->at.monotonic;
    }
    put_if_known(job, COUNTER_CGROUP_QUOTA, job->quota, sample);
    put_if_known(job, COUNTER_JOB_CPUS, job->cpus, sample);
    put_if_known(job, COUNTER_JOB_CORES, job->cores, sample);
    put_if_known(job, COUNTER_JOB_GPUS, listed->grant.gpus, sample);
    put_if_known(job, COUNTER_JOB_NODES, listed->grant.nodes, sample);
}

/* NULL when out of memory. */
static struct job_series *series_of(struct cgroups *cgroups, uint64_t ref)
{
    struct job_series *job;

    for (size_t i = 0; i < cgroups->jobs.count; i++) {
        if (cgroups->jobs.items[i].ref == ref)
            return &cgroups->jobs.items[i];
    }
    job = array_add(&cgroups->jobs);
    if (job)
        job->ref = ref;
    return job;
}

static int cgroups_sample(void *state, const struct sample *sample, struct error *err)
{
    struct cgroups *cgroups = state;
    const struct census *census = cgroups->setup->census;

    for (size_t i = 0; i < census->jobs.count; i++) {
        const struct census_job *listed = &census->jobs.items[i];
        struct job_series *job = series_of(cgroups, listed->ref);

        if (!job)
            return error_memory(err);
        job->listed = sample->tick;
        /* A job's cgroup goes before its last process does, so only one never seen is a lack. */
        if (!sample_job(cgroups, job, listed, sample) && listed->cgroup[0] && !job->series[0].read)
            error_set(sample->note, ENOENT,
                      "a job's cgroup has no counters below /" CGROUP_MOUNTS
                      "; mount the cgroups there, "
                      "and let the scheduler use the controllers for CPU and memory");
        sample_grant(cgroups, job, listed, sample);
    }
    for (size_t i = cgroups->jobs.count; i-- > 0;) {
        if (cgroups->jobs.items[i].listed != sample->tick)
            cgroups->jobs.items[i] = cgroups->jobs.items[--cgroups->jobs.count];
    }
    return 0;
}

const struct source cgroup_source = {"cgroup", cgroups_create, cgroups_sample, cgroups_destroy};
