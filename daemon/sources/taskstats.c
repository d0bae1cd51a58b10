/* Listens for exit records, over generic netlink. */
#include "daemon/sources/taskstats.h"

#include "daemon/sources/procfile.h"

#include <fcntl.h>
#include <linux/acct.h>
#include <linux/genetlink.h>
#include <linux/taskstats.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/socket.h>

#define KTHREADD_PID 2
#define MESSAGE_SIZE 4096
#define BODY_OFFSET (NLMSG_HDRLEN + GENL_HDRLEN)

/* From this version on, a thread's record names its process. */
#define VERSION_LEAST 12

#if TASKSTATS_VERSION >= VERSION_LEAST

union message {
    struct nlmsghdr head;
    uint8_t bytes[MESSAGE_SIZE];
};

/* The payload of the first attribute of that type; `failed` is set if there is none. */
static struct reader attribute(struct reader in, uint16_t type)
{
    struct nlattr head;

    while (!in.failed && reader_left(&in) >= sizeof(head)) {
        memcpy(&head, in.at, sizeof(head));
        if (head.nla_len < sizeof(head) || head.nla_len > reader_left(&in))
            break;
        if ((head.nla_type & NLA_TYPE_MASK) == type)
            return reader_of(in.at + sizeof(head), head.nla_len - sizeof(head));
        reader_part(&in, NLA_ALIGN(head.nla_len));
    }
    return (struct reader){.failed = true};
}

/* Gives the attributes of the kernel's next message, or the error that it reports. */
static int receive(int fd, union message *message, struct reader *body)
{
    struct sockaddr_nl from = {0};
    socklen_t from_size = sizeof(from);
    ssize_t size = TEMP_FAILURE_RETRY(
        recvfrom(fd, message, sizeof(*message), 0, (struct sockaddr *)&from, &from_size));
    int code;

    *body = (struct reader){.failed = true};
    if (size < 0)
        return error_code(errno);
    if (from.nl_pid != 0 || size < (ssize_t)BODY_OFFSET)
        return 0;
    if (message->head.nlmsg_type != NLMSG_ERROR) {
        *body = reader_of(message->bytes + BODY_OFFSET, (size_t)size - BODY_OFFSET);
        return 0;
    }
    memcpy(&code, message->bytes + NLMSG_HDRLEN, sizeof(code));
    return code;
}

/* The kernel answers before the call returns. A command that works may have no answer. */
static int ask(int fd, uint16_t family, uint8_t command, uint16_t type, const void *value,
               size_t size, union message *message, struct reader *answer)
{
    struct genlmsghdr generic = {.cmd = command, .version = 1};
    struct nlattr head = {.nla_len = (uint16_t)(sizeof(head) + size), .nla_type = type};

    if (BODY_OFFSET + sizeof(head) + size > sizeof(*message))
        return -E2BIG;
    message->head = (struct nlmsghdr){.nlmsg_len = BODY_OFFSET + head.nla_len,
                                      .nlmsg_type = family,
                                      .nlmsg_flags = NLM_F_REQUEST};
    memcpy(message->bytes + NLMSG_HDRLEN, &generic, sizeof(generic));
    memcpy(message->bytes + BODY_OFFSET, &head, sizeof(head));
    memcpy(message->bytes + BODY_OFFSET + sizeof(head), value, size);
    if (send(fd, message, message->head.nlmsg_len, 0) < 0)
        return error_code(errno);
    return receive(fd, message, answer);
}

/* Kernels only ever append to the structure. */
static bool stats_of(struct reader body, struct taskstats *stats)
{
    struct reader in = attribute(attribute(body, TASKSTATS_TYPE_AGGR_PID), TASKSTATS_TYPE_STATS);

    if (in.failed)
        return false;
    memset(stats, 0, sizeof(*stats));
    memcpy(stats, in.at, MIN(reader_left(&in), sizeof(*stats)));
    return stats->version >= VERSION_LEAST;
}

static void *end_at_once(void *unused)
{
    return unused;
}

/* A kernel may accept a listener that it cannot reach, as in another network namespace. */
static int check_delivery(int fd)
{
    union message message;
    struct reader body;
    pthread_t thread;
    int r = pthread_create(&thread, NULL, end_at_once, NULL);

    if (r != 0)
        return error_code(r);
    pthread_join(thread, NULL);
    r = receive(fd, &message, &body);
    return r == -EAGAIN ? -ENOENT : r;
}

static int subscribe(int fd)
{
    AUTO(buf_free) struct buf cpus = {0};
    uint32_t self = (uint32_t)getpid();
    struct taskstats stats;
    union message message;
    struct reader answer;
    uint16_t family;
    int r = ask(fd, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, CTRL_ATTR_FAMILY_NAME, TASKSTATS_GENL_NAME,
                sizeof(TASKSTATS_GENL_NAME), &message, &answer);

    if (r < 0)
        return r;
    answer = attribute(answer, CTRL_ATTR_FAMILY_ID);
    if (reader_left(&answer) < sizeof(family))
        return -ENOENT;
    memcpy(&family, answer.at, sizeof(family));

    /* A record of this process tells whether they are allowed, and their version. */
    r = ask(fd, family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_PID, &self, sizeof(self), &message,
            &answer);
    if (r < 0)
        return r;
    /* Version 15 alone moved the fields. */
    if (!stats_of(answer, &stats) || stats.ac_tgid != self)
        return -EPROTO;
    r = procfile_load(AT_FDCWD, &cpus, "/sys/devices/system/cpu/possible");
    if (r == 0)
        r = ask(fd, family, TASKSTATS_CMD_GET, TASKSTATS_CMD_ATTR_REGISTER_CPUMASK, cpus.data,
                cpus.size + 1, &message, &answer);
    return r == -EAGAIN ? check_delivery(fd) : r;
}

int taskstats_open(struct error *err)
{
    AUTO_CLOSE int fd =
        socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_GENERIC);
    int size = TASK_EXITS_QUEUE, r;

    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
    r = fd < 0 ? error_code(errno) : subscribe(fd);
    if (r == 0)
        return TAKE_FD(fd);
    if (r == -EPERM)
        return error_set(err, r, "not allowed; grant CAP_NET_ADMIN");
    if (r == -EPROTO)
        return error_set(err, r, "they need Linux 5.19");
    if (r == -EINVAL || r == -ENOENT)
        return error_set(err, r, "they need CONFIG_TASKSTATS; run outside any container");
    return error_system(err, r, "cannot ask for them");
}

static uint64_t start_of(int64_t now, uint64_t age)
{
    return (uint64_t)(MAX(now - (int64_t)age * USEC, 0) / kernel_tick());
}

static void record_of(const struct taskstats *stats, int64_t now, struct exit_record *record)
{
    struct thread_counts *counts = &record->thread.counts;

    *record = (struct exit_record){.pid = (pid_t)stats->ac_tgid,
                                   .parent = (pid_t)stats->ac_ppid,
                                   .uid = stats->ac_uid,
                                   .kernel = stats->ac_ppid == KTHREADD_PID && !stats->ac_exe_inode,
                                   .last = stats->ac_flag & AGROUP,
                                   .status = (int)stats->ac_exitcode,
                                   .process_age = (int64_t)stats->ac_tgetime * USEC,
                                   .process_start = start_of(now, stats->ac_tgetime),
                                   .thread = {.tid = (pid_t)stats->ac_pid,
                                              .start = start_of(now, stats->ac_etime),
                                              .state = 'X',
                                              .last_cpu = -1,
                                              .scheduled = (int64_t)stats->cpu_run_virtual_total}};
    memcpy(record->thread.name, stats->ac_comm, sizeof(stats->ac_comm));
    counts_set(counts, THREAD_USR, stats->ac_utime);
    counts_set(counts, THREAD_SYS, stats->ac_stime);
    counts_set(counts, THREAD_SWITCHES_VOLUNTARY, stats->nvcsw);
    counts_set(counts, THREAD_SWITCHES_FORCED, stats->nivcsw);
    counts_set(counts, THREAD_FAULTS_MINOR, stats->ac_minflt);
    counts_set(counts, THREAD_FAULTS_MAJOR, stats->ac_majflt);
    /* A kernel without delay accounting leaves these, and `scheduled`, as zeros. */
    if (stats->cpu_count > 0) {
        counts_set(counts, THREAD_RUNQ_WAIT, stats->cpu_delay_total / USEC);
        counts_set(counts, THREAD_IO_WAIT, stats->blkio_delay_total / USEC);
    }
}

int taskstats_read(int fd, exit_visit *visit, void *data)
{
    int64_t now = clock_now(CLOCK_BOOTTIME);
    bool lost = false;

    /* Bounded, since tasks may end faster than they are read. */
    for (int count = 0; count < TASK_EXITS_MAX; count++) {
        struct exit_record record;
        struct taskstats stats;
        union message message;
        struct reader body;
        int r = receive(fd, &message, &body);

        if (r == -EAGAIN)
            return lost;
        lost |= r == -ENOBUFS;
        if (r == 0 && stats_of(body, &stats)) {
            record_of(&stats, now, &record);
            r = visit(&record, data);
        }
        if (r < 0 && r != -ENOBUFS)
            return r;
    }
    return 1;
}

#else

int taskstats_open(struct error *err)
{
    return error_set(err, ENOTSUP, "this build has none; build with the headers of Linux 5.19");
}

int taskstats_read(int fd UNUSED, exit_visit *visit UNUSED, void *data UNUSED)
{
    return -ENOTSUP;
}

#endif
