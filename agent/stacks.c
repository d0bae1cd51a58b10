/* Asks the node's sampler to sample this process, and records where MPI is called from. */
#include "trace/log-stacks.h"

#include "agent/hooks.h"
#include "agent/objects.h"
#include "agent/thread.h"
#include "base/text.h"
#include "wire/live.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/socket.h>

static struct {
    bool is_read;
    char sampler[LIVE_ADDRESS_SIZE];        /* empty if stacks are not sampled */
    int depth;                              /* of call sites; 0 for none */
    _Atomic uint64_t sites[CALL_SITES_MAX]; /* hashes of stacks; a site's place is its number */
    atomic_bool overflowed;
    bool unheard; /* no sampler listened when the log was opened */
} self;

static void read_settings(void)
{
    const char *job = getenv(LIVE_JOB_VARIABLE), *depth = getenv(CALL_SITES_VARIABLE);
    int64_t number = 0;

    if (self.is_read)
        return;
    self.is_read = true;
    if (job && getenv(STACKS_RATE_VARIABLE))
        live_address(self.sampler, STACKS_SERVICE, job);
    if (depth && text_to_integer(depth, 1, CALL_SITE_DEPTH_MAX, &number) < 0)
        agent_note(LOG_NOTE_BAD_SETTING, CALL_SITES_VARIABLE);
    self.depth = (int)number;
}

/* It waits for nothing. If there is no sampler, whoever failed to start it has said why. */
static void ask_sampler(void)
{
    const char *id = basename(rank_stem());
    AUTO_CLOSE int fd = -1;

    read_settings();
    fd = self.sampler[0] ? live_connect(self.sampler) : -1;
    self.unheard = fd < 0;
    if (fd >= 0)
        send(fd, id, strlen(id), MSG_NOSIGNAL);
}

/*
 * A sampled process has something to record from its start. A call in another library's constructor
 * may have opened its log before the node's sampler was started.
 */
static void open_log(void)
{
    read_settings();
    if (self.sampler[0] && rank_open() && self.unheard)
        ask_sampler();
}

static void start_call_sites(int rank UNUSED, int size UNUSED)
{
    void *address;

    if (self.depth == 0)
        return;
    backtrace(&address, 1); /* its first call loads the unwinder */
    rank_state.extras = true;
}

/* Whether the frame is one of those between the program and the agent. */
static bool is_go_between(const void *address)
{
    static const char *const libraries[] = {"librankmon-", "libmpi_mpifh", "libmpi_usempi",
                                            "libmpi_cxx",  "libmpichfort", "libmpichcxx",
                                            "libmpifort",  "libmpicxx"};
    Dl_info info;

    if (!dladdr(address, &info))
        return false;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (text_after(basename(info.dli_fname), libraries[i]))
            return true;
    }
    return false;
}

static void define_site(size_t number, void *const *addresses, int count)
{
    struct buf definition = {0};

    for (; count > 0 && is_go_between(*addresses); count--)
        addresses++;
    count = MIN(count, self.depth);
    objects_define();
    buf_put_u8(&definition, LOG_DEFINE_CALL_SITE);
    buf_put_varint(&definition, number);
    buf_put_varint(&definition, (uint64_t)count);
    for (int i = 0; i < count; i++)
        buf_put_varint(&definition, (uintptr_t)addresses[i]);
    rank_define(&definition);
}

/* No lock is needed: all definitions are read before any record. */
static void put_call_site(struct events *events, uint64_t time, uint32_t region)
{
    void *addresses[CALL_SITE_DEPTH_MAX + CALL_SITE_SLACK];
    uint64_t hash = 0;
    int count;

    if (self.depth == 0 || region >= LOG_MPI_REGIONS || events->digest)
        return;
    count = backtrace(addresses, self.depth + CALL_SITE_SLACK);
    for (int i = 0; i < count; i++)
        hash = hash_number(hash, (uintptr_t)addresses[i]);
    for (size_t probe = 0; probe < CALL_SITE_PROBES; probe++) {
        size_t number = (hash + probe) % CALL_SITES_MAX;
        uint64_t held = self.sites[number];

        if (held == 0 && atomic_compare_exchange_strong(&self.sites[number], &held, hash))
            define_site(number, addresses, count);
        else if (held != hash)
            continue;
        events_put(events, LOG_CALL_SITE, time, number);
        return;
    }
    if (!atomic_exchange(&self.overflowed, true))
        agent_note(LOG_NOTE_TOO_MANY, "call sites");
}

/* It is linked after the core, whose hooks must have left the parent's log behind by now. */
AGENT_HOOKS(stacks) = {
    .process_start = open_log,
    .forked = open_log,
    .log_opened = ask_sampler,
    .rank_started = start_call_sites,
    .routine_entered = put_call_site,
};
