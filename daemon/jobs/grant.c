/* Finds a job's grant in a scheduler's variables, and above its processes' cgroups. */
#include "daemon/jobs/grant.h"

#include "daemon/jobs/allocation.h"
#include "daemon/sources/procfile.h"

struct limit_file {
    const char *controller; /* of version 1; "" for version 2 */
    const char *name;
};

/* A line is "ID:CONTROLLERS:PATH", with commas between the controllers. */
static bool path_of(const char *cgroups, const char *controller, char path[CGROUP_PATH_SIZE])
{
    size_t wanted = strlen(controller);

    for (const char *line = cgroups; *line; line = scan_next_line(line)) {
        const char *name = line + strcspn(line, ":\n");
        const char *end = *name == ':' ? name + 1 + strcspn(name + 1, ":\n") : name;

        for (size_t length; *end == ':' && name < end; name += 1 + length) {
            length = strcspn(name + 1, ",:");
            if (length == wanted && strncmp(name + 1, controller, wanted) == 0) {
                text_copy(path, MIN(strcspn(end + 1, "\n") + 1, CGROUP_PATH_SIZE), end + 1);
                return path[0] == '/';
            }
        }
    }
    return false;
}

/* Each file says "no limit" in its own way: with a word, with -1, or with a vast number. */
static bool has_limit(int root, const struct limit_file *file, const char *path)
{
    AUTO(buf_free) struct buf text = {0};
    uint64_t limit;

    return procfile_load(root, &text, CGROUP_MOUNTS "/%s%s/%s", file->controller, path,
                         file->name) == 0 &&
           scan_keyed((const char *)text.data, "", &limit) && limit < CGROUP_UNLIMITED;
}

static void find_limit(int root, const char *cgroups, const struct limit_file files[2],
                       char found[CGROUP_PATH_SIZE])
{
    for (const struct limit_file *file = files; file < files + 2; file++) {
        char path[CGROUP_PATH_SIZE];
        bool more = path_of(cgroups, file->controller, path);

        while (more) {
            char *last = strrchr(path, '/');

            if (has_limit(root, file, path)) {
                text_copy(found, CGROUP_PATH_SIZE, path);
                return;
            }
            more = path[1] != '\0';
            last[last == path] = '\0';
        }
    }
}

void grant_from_cgroups(struct grant *grant, int root, const char *cgroups)
{
    static const struct limit_file quota[] = {{"", "cpu.max"}, {"cpu", "cpu.cfs_quota_us"}};
    static const struct limit_file memory[] = {{"", "memory.max"},
                                               {"memory", "memory.limit_in_bytes"}};
    struct allocation allocation;

    allocation_from_cgroups(&allocation, cgroups);
    text_copy(grant->job_cgroup, sizeof(grant->job_cgroup), allocation.cgroup);
    find_limit(root, cgroups, quota, grant->quota_cgroup);
    find_limit(root, cgroups, memory, grant->memory_cgroup);
}

static uint32_t count_in(struct environment environment, const char *variable)
{
    return (uint32_t)MAX(environment_number(environment, variable), 0);
}

void grant_from_environment(struct grant *grant, struct environment environment)
{
    grant->cpus = count_in(environment, "SLURM_CPUS_ON_NODE=");
    grant->gpus = count_in(environment, "SLURM_GPUS_ON_NODE=");
    grant->nodes = count_in(environment, "SLURM_JOB_NUM_NODES=");
}

static void merge_path(char path[CGROUP_PATH_SIZE], const char *more)
{
    if (more[0])
        text_copy(path, CGROUP_PATH_SIZE, more);
}

void grant_merge(struct grant *grant, const struct grant *more)
{
    grant->cpus = MAX(grant->cpus, more->cpus);
    grant->gpus = MAX(grant->gpus, more->gpus);
    grant->nodes = MAX(grant->nodes, more->nodes);
    merge_path(grant->job_cgroup, more->job_cgroup);
    merge_path(grant->quota_cgroup, more->quota_cgroup);
    merge_path(grant->memory_cgroup, more->memory_cgroup);
}
