/*
 * Gives each thread an event of its own. An inherited event would need a buffer for each pair of
 * process and CPU.
 */
#include "sampler/sampler.h"

#include "base/fs.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>

/* The start of a record that is no sample. */
struct news {
    struct perf_event_header header;
    union {
        struct {
            pid_t pid;
            pid_t tid;
            uint64_t start;
            uint64_t size;
            uint64_t offset;
        } task;
        uint64_t lost[2]; /* an id and the count */
    };
};

static int add_feed(struct sampler *sampler, struct process *process, pid_t number)
{
    size_t count = sampler->feeds.count;
    struct feed feed = {.process = process, .number = number};
    int r;

    if (count == STACKS_RINGS_MAX)
        return -EMFILE;
    if (array_reserve(&sampler->feeds, count + 1) < 0 ||
        array_reserve(&sampler->ends, count + 1) < 0)
        return -ENOMEM;
    r = ring_open(&feed.ring, &sampler->order, process ? number : -1, process ? -1 : number);
    if (r < 0)
        return r;
    sampler->feeds.items[sampler->feeds.count++] = feed;
    sampler->ends.items[count] = (struct pollfd){.fd = feed.ring.fd};
    if (process)
        process->feeds++;
    return 0;
}

static void write_output(struct sampler *sampler, struct output *output)
{
    struct troubles *troubles = &sampler->troubles;
    int r = output->stem ? output_write(output, &troubles->why_not_written) : 0;

    if (r < 0)
        troubles->writing = r;
}

static void process_end(struct sampler *sampler, struct process *process)
{
    if (!process)
        return;
    write_output(sampler, &process->output);
    output_free(&process->output);
    free(process->space.mappings.items);
    free(process);
}

static void remove_feed(struct sampler *sampler, size_t index)
{
    struct process *process = sampler->feeds.items[index].process;

    sampler->troubles.lost_uncounted |= sampler->feeds.items[index].ring.was_full;
    ring_close(&sampler->feeds.items[index].ring);
    sampler->feeds.items[index] = sampler->feeds.items[--sampler->feeds.count];
    sampler->ends.items[index] = sampler->ends.items[sampler->feeds.count];
    if (process && --process->feeds == 0)
        process_end(sampler, map_remove(&sampler->members, (uint64_t)process->space.pid));
}

static bool has_feed(const struct sampler *sampler, const struct process *process, pid_t tid)
{
    for (size_t i = 0; i < sampler->feeds.count; i++) {
        if (sampler->feeds.items[i].process == process && sampler->feeds.items[i].number == tid)
            return true;
    }
    return false;
}

static void find_threads(struct sampler *sampler, struct process *process)
{
    AUTO_FREE char *path = text_format("/proc/%d/task", process->space.pid);
    AUTO(closedir_p) DIR *threads = path ? opendir(path) : NULL;

    process->has_new_threads = false;
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        int64_t tid;
        int r;

        if (text_to_integer(entry->d_name, 1, INT32_MAX, &tid) < 0 ||
            has_feed(sampler, process, (pid_t)tid))
            continue;
        r = add_feed(sampler, process, (pid_t)tid);
        /* Until now, nobody has heard of the threads and the mappings that it made. */
        if (r == 0)
            process->has_new_threads = process->space.stale = true;
        else if (r != -ESRCH && r != -ENOENT && !sampler->troubles.thread)
            sampler->troubles.thread = r;
    }
}

static struct process *add_process(struct sampler *sampler, struct map *processes, pid_t pid)
{
    AUTO_FREE struct process *process = calloc(1, sizeof(*process));

    if (!process || map_put(processes, (uint64_t)pid, process) < 0)
        return NULL;
    process->space = (struct space){.binaries = &sampler->binaries, .pid = pid, .stale = true};
    return TAKE(process);
}

void sampler_admit(struct sampler *sampler, pid_t pid, const char *id)
{
    struct process *process;

    for (size_t i = sampler->feeds.count; i-- > 0;) {
        process = sampler->feeds.items[i].process;
        if (process && process->space.pid == pid)
            remove_feed(sampler, i);
    }
    process = add_process(sampler, &sampler->members, pid);
    if (process && output_open(&process->output, sampler->folder, id, sampler->order.period,
                               sampler->node_id) == 0)
        find_threads(sampler, process);
    else
        sampler->troubles.thread = -ENOMEM;
    if (process && process->feeds > 0)
        space_read(&process->space);
    else
        process_end(sampler, map_remove(&sampler->members, (uint64_t)pid));
}

static void forget_strangers(struct sampler *sampler)
{
    size_t position = 0;

    for (struct process *process; (process = map_next(&sampler->strangers, &position));)
        process_end(sampler, process);
    map_free(&sampler->strangers);
}

static struct process *stranger_of(struct sampler *sampler, pid_t pid)
{
    struct process *process = map_get(&sampler->strangers, (uint64_t)pid);
    AUTO_CLOSE int fd = -1;
    char path[32];

    if (process)
        return process;
    if (sampler->strangers.count == STACKS_STRANGERS_MAX)
        forget_strangers(sampler);
    process = add_process(sampler, &sampler->strangers, pid);
    if (!process)
        return NULL;
    snprintf(path, sizeof(path), "/proc/%d/comm", pid);
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, process->name, sizeof(process->name) - 1) <= 0)
        text_copy(process->name, sizeof(process->name), "[unknown]");
    process->name[strcspn(process->name, "\n")] = '\0';
    return process;
}

static void take_news(struct sampler *sampler, struct process *member)
{
    struct process *process = member;
    struct news news;

    memcpy(&news, &sampler->record, sizeof(news));
    if (news.header.type == PERF_RECORD_LOST) {
        sampler->troubles.lost += news.lost[1];
        if (member)
            member->has_new_threads = member->space.stale = true;
        return;
    }
    if (!member)
        process = map_get(&sampler->strangers, (uint64_t)news.task.pid);
    if (!process || process->replaced)
        return;
    if (news.header.type == PERF_RECORD_MMAP)
        space_map(&process->space, news.task.start, news.task.size, news.task.offset,
                  (const char *)&sampler->record + sizeof(news));
    else if (!member && news.header.type != PERF_RECORD_EXIT)
        process_end(sampler, map_remove(&sampler->strangers, (uint64_t)news.task.pid));
    else if (news.header.type == PERF_RECORD_FORK)
        process->has_new_threads = true;
    else if (news.header.type == PERF_RECORD_COMM)
        process->replaced = news.header.misc & PERF_RECORD_MISC_COMM_EXEC;
}

static struct level level_of(const struct site *site)
{
    const struct binary *binary = site->binary;

    if (binary && binary->path[0] == '/')
        return (struct level){STACKS_FILE, binary->path, binary->stamp, site->address};
    return (struct level){STACKS_LABEL, .text = binary ? binary->path : "[unknown]"};
}

static void take_sample(struct sampler *sampler, const struct feed *feed)
{
    struct level levels[STACKS_DEPTH_MAX + 2];
    struct site sites[STACKS_DEPTH_MAX];
    struct process *process = feed->process;
    struct ring_sample sample;
    size_t count = 0, user = 0;
    bool whole = true;

    if (!ring_decode(&sampler->record, &sample))
        return;
    if (!process && !map_get(&sampler->members, (uint64_t)sample.pid))
        process = stranger_of(sampler, sample.pid);
    if (!process || process->replaced)
        return;
    for (size_t i = 0; i < sample.kernel_count && count < STACKS_DEPTH_MAX / 2; i++) {
        if (sample.kernel[i] >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        levels[count] = (struct level){
            STACKS_KERNEL, .text = kernel_name(&sampler->kernel, sample.kernel[i] - (count > 0))};
        count++;
    }
    if (sample.has_user)
        user = unwind(&process->space, &sample.user, sites, STACKS_DEPTH_MAX - count, &whole);
    for (size_t i = 0; i < user; i++)
        levels[count++] = level_of(&sites[i]);
    if (!whole)
        levels[count++] = (struct level){STACKS_LABEL, .text = "[incomplete]"};
    if (!feed->process)
        levels[count++] = (struct level){STACKS_TASK, .text = process->name};
    output_add(feed->process ? &process->output : &sampler->node,
               sample.time + sampler->clock_offset, (uint32_t)feed->number, levels, count);
    sampler->taken++;
}

void sampler_read(struct sampler *sampler)
{
    struct feed *feeds = sampler->feeds.items;
    size_t count = sampler->feeds.count, position = 0;

    /* First, so that the ring of a thread that is found to have ended has all its records. */
    poll(sampler->ends.items, count, 0);
    /* A thread may run in a library that another has mapped, so all news come before samples. */
    for (size_t i = 0; i < count; i++)
        ring_acquire(&feeds[i].ring);
    for (size_t i = 0; i < count; i++) {
        for (uint64_t at = 0; ring_next(&feeds[i].ring, &at, false, &sampler->record);)
            take_news(sampler, feeds[i].process);
    }
    for (size_t i = 0; i < count; i++) {
        for (uint64_t at = 0; ring_next(&feeds[i].ring, &at, true, &sampler->record);)
            take_sample(sampler, &feeds[i]);
        ring_release(&feeds[i].ring);
    }
    for (struct process *process; (process = map_next(&sampler->members, &position));) {
        if (process->has_new_threads && !process->replaced)
            find_threads(sampler, process);
    }
    while (count-- > 0) {
        const struct process *process = sampler->feeds.items[count].process;

        if (sampler->ends.items[count].revents || (process && process->replaced))
            remove_feed(sampler, count);
    }
}

void sampler_write(struct sampler *sampler)
{
    size_t position = 0;

    for (struct process *process; (process = map_next(&sampler->members, &position));)
        write_output(sampler, &process->output);
    write_output(sampler, &sampler->node);
}

static int64_t read_clock_offset(void)
{
    AUTO(fclose_p) FILE *file = fopen("/proc/self/timens_offsets", "re");
    char line[128], *at;
    int64_t seconds;

    if (!file || !fgets(line, sizeof(line), file) || !text_after(line, "monotonic"))
        return 0;
    seconds = strtoll(text_after(line, "monotonic"), &at, 10);
    return seconds * SEC + strtoll(at, NULL, 10);
}

static rlim_t raise_limit(int resource)
{
    struct rlimit limit = {0};

    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
    return limit.rlim_max;
}

static int watch_node(struct sampler *sampler)
{
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        int r = add_feed(sampler, NULL, (pid_t)cpu);

        if (r < 0 && r != -ENODEV) { /* which is a CPU that is offline */
            while (sampler->feeds.count > 0)
                remove_feed(sampler, 0);
            return r;
        }
    }
    snprintf(sampler->node_id, sizeof(sampler->node_id), "%016" PRIx64, hash_unique());
    return output_open(&sampler->node, sampler->folder, sampler->node_id, sampler->order.period,
                       "");
}

int sampler_start(struct sampler *sampler, const char *folder, int rate, bool whole_node)
{
    bool roomy = raise_limit(RLIMIT_MEMLOCK) == RLIM_INFINITY || geteuid() == 0;
    struct ring trial;
    int r;

    raise_limit(RLIMIT_NOFILE);
    sampler->folder = folder;
    sampler->clock_offset = read_clock_offset();
    sampler->order =
        (struct ring_order){SEC / rate, true, roomy ? STACKS_RING_SIZE : STACKS_RING_SMALL};
    r = ring_open(&trial, &sampler->order, 0, -1);
    if (r < 0) {
        sampler->order.kernel = false;
        r = ring_open(&trial, &sampler->order, 0, -1);
    }
    if (r < 0)
        return r;
    ring_close(&trial);
    if (sampler->order.kernel) {
        AUTO(fclose_p) FILE *kallsyms = fopen("/proc/kallsyms", "re");

        if (kallsyms)
            kernel_read(&sampler->kernel, kallsyms);
    }
    if (whole_node)
        sampler->troubles.node = watch_node(sampler);
    return 0;
}

void sampler_free(struct sampler *sampler)
{
    while (sampler->feeds.count > 0)
        remove_feed(sampler, 0);
    forget_strangers(sampler);
    output_free(&sampler->node);
    map_free(&sampler->members);
    binaries_free(&sampler->binaries);
    kernel_free(&sampler->kernel);
    free(sampler->feeds.items);
    free(sampler->ends.items);
}
