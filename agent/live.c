/* Makes the memory that the daemon reads, offers it, and keeps getrusage()'s fields in it. */
#include "agent/live.h"

#include "agent/hooks.h"
#include "agent/rank.h"
#include "agent/thread.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static struct {
    struct live_page *page; /* NULL before MPI_Init, in a forked child, or if it failed */
    int fd;
    struct stat file;
    char addresses[3][LIVE_ADDRESS_SIZE]; /* of the daemons that may be there; or empty */
    bool lent[LIVE_THREADS_MAX];

    atomic_bool refreshing; /* whoever sets it has the rest */
    int64_t loaded;         /* monotonic times */
    int64_t next_offer;
    uint64_t loaded_cycles;
} live;

/* For a thread that the daemon is not to see. */
static struct live_thread unseen = {.due = UINT64_MAX};

/* The program may have closed the descriptor, and opened something else under its number. */
static bool has_file(void)
{
    struct stat now;

    return fstat(live.fd, &now) == 0 && now.st_dev == live.file.st_dev &&
           now.st_ino == live.file.st_ino;
}

static void offer(void)
{
    const struct live_request request = {.magic = LIVE_MAGIC, .kind = LIVE_OFFER};

    for (size_t i = 0; i < COUNT_OF(live.addresses) && has_file(); i++) {
        int connection = live.addresses[i][0] ? live_ask(live.addresses[i], &request, live.fd) : -1;

        close_p(&connection);
    }
}

static int64_t microseconds(struct timeval time)
{
    return time.tv_sec * (SEC / USEC) + time.tv_usec;
}

static void store_usage(struct live_page *page, int64_t now)
{
    struct rusage used;

    if (getrusage(RUSAGE_SELF, &used) < 0)
        return;
    const int64_t usage[LIVE_USAGE_COUNT] = {
        [LIVE_USAGE_TIME] = (now - live.loaded) / USEC,
        [LIVE_UTIME] = microseconds(used.ru_utime),
        [LIVE_STIME] = microseconds(used.ru_stime),
        [LIVE_MAXRSS] = used.ru_maxrss,
        [LIVE_MINFLT] = used.ru_minflt,
        [LIVE_MAJFLT] = used.ru_majflt,
        [LIVE_INBLOCK] = used.ru_inblock,
        [LIVE_OUBLOCK] = used.ru_oublock,
        [LIVE_NVCSW] = used.ru_nvcsw,
        [LIVE_NIVCSW] = used.ru_nivcsw,
    };

    __atomic_fetch_add(&page->usage_version, 1, __ATOMIC_SEQ_CST);
    for (size_t i = 0; i < LIVE_USAGE_COUNT; i++)
        LIVE_STORE(page->usage[i], usage[i]);
    __atomic_fetch_add(&page->usage_version, 1, __ATOMIC_SEQ_CST);
}

static void refresh(void)
{
    int64_t now;

    if (!live.page || atomic_exchange(&live.refreshing, true))
        return;
    now = clock_now(CLOCK_MONOTONIC);
    store_usage(live.page, now);
    if (now >= live.next_offer) {
        live.next_offer = now + LIVE_OFFER_PERIOD;
        offer();
    }
    live.refreshing = false;
}

void live_refresh(struct live_thread *thread, uint64_t ticks)
{
    KEEP_ERRNO;
    int64_t age = clock_now(CLOCK_MONOTONIC) - live.loaded;
    double rate = rank_state.cycles ? (double)(ticks - live.loaded_cycles) / (double)age : 1;

    thread->due = ticks + (uint64_t)(rate * LIVE_USAGE_PERIOD);
    refresh();
}

_Static_assert(LIVE_THREADS_MAX >= LOG_TOTALS_COUNT, "each traced thread needs a place");

struct live_thread *live_join(void **place)
{
    for (uint32_t i = 0; live.page && i < LIVE_THREADS_MAX; i++) {
        uint32_t used = __atomic_load_n(&live.page->threads, __ATOMIC_RELAXED);

        if (__atomic_exchange_n(&live.lent[i], true, __ATOMIC_ACQUIRE))
            continue;
        while (used <= i && !__atomic_compare_exchange_n(&live.page->threads, &used, i + 1, false,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            continue;
        return *place = &live.page->thread[i];
    }
    return *place = &unseen;
}

void live_name_call(uint32_t call, const char *name)
{
    if (live.page && call < LIVE_CALLS_MAX)
        text_copy(live.page->calls[call], LIVE_CALL_NAME_SIZE, name);
}

void live_finalizing(uint64_t ticks)
{
    if (live.page)
        LIVE_STORE(live.page->finalizing, ticks);
}

static void note_loading(void)
{
    if (live.loaded)
        return;
    live.loaded = clock_now(CLOCK_MONOTONIC);
    live.loaded_cycles = clock_cycles();
}

static void find_addresses(void)
{
    const char *service = live_service_socket(), *job = getenv(LIVE_JOB_VARIABLE);

    if (service)
        text_copy(live.addresses[0], LIVE_ADDRESS_SIZE, service);
    if (service && text_equal(service, LIVE_SOCKET_DEFAULT))
        live_address(live.addresses[1], "agents", "");
    if (job)
        live_address(live.addresses[2], "agents", job);
}

static struct live_page *make_page(void)
{
    AUTO_CLOSE int fd = memfd_create("rankmon", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct rlimit limit;
    void *page;

    /* Past that limit, the size would come with a signal. */
    if (fd < 0 || getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < sizeof(*live.page) ||
        ftruncate(fd, sizeof(*live.page)) < 0 || fcntl(fd, F_ADD_SEALS, SEALS) < 0 ||
        fstat(fd, &live.file) < 0)
        return NULL;
    page = mmap(NULL, sizeof(*live.page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return NULL;
    live.fd = TAKE_FD(fd);
    return page;
}

static void start(int rank, int size)
{
    struct live_page *page = make_page();

    if (!page)
        return;
    note_loading();
    find_addresses();
    page->launch = rank_launch();
    page->rank = (uint32_t)rank;
    page->size = (uint32_t)size;
    page->cycles = rank_state.cycles;
    page->started = rank_ticks();
    live.page = page;
    refresh();
}

static void finish(void)
{
    refresh();
    if (live.page)
        LIVE_STORE(live.page->finalized, 1);
}

static void return_place(struct thread *thread)
{
    struct live_thread *place = thread ? TAKE(thread->live) : NULL;

    if (!live.page || !place || place == &unseen)
        return;
    /* It was cancelled inside a call. */
    if (place->account & 1)
        LIVE_STORE(place->account, place->account - 1 + 2 * rank_ticks());
    __atomic_store_n(&live.lent[place - live.page->thread], false, __ATOMIC_RELEASE);
}

static void leave_parent(void)
{
    if (TAKE(live.page) && has_file())
        close(live.fd);
}

AGENT_HOOKS(live) = {
    .process_start = note_loading,
    .rank_started = start,
    .rank_finalized = finish,
    .thread_ended = return_place,
    .forked = leave_parent,
    .process_end = refresh,
};
