/* Reads a page that its owner may change at any moment: each field is loaded once, and bounded. */
#include "daemon/agents/reading.h"

#include "base/text.h"

#include <ctype.h>

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define USAGE_MAX (INT64_C(1) << 48) /* so that no sum over ranks overflows */

_Static_assert(COUNTER_RU_TIME + LIVE_NIVCSW == COUNTER_RU_NIVCSW,
               "the two lists are in one order");

/* What the threads have done up to a moment. */
struct calls {
    uint32_t threads;
    uint64_t inside;
    const struct live_thread *oldest; /* the one that has been in a call for longest, or NULL */
    uint64_t waited; /* since any of them last began a call, if one is still in it */
};

void reading_place(struct reading *reading, uint64_t launch, uint32_t rank)
{
    struct subject subject = {.scope = SCOPE_RANK, .number = rank, .ref = launch};

    if (reading->rank.ref == launch && reading->rank.number == rank)
        return;
    *reading = (struct reading){
        .page = reading->page,
        .rank = subject,
        .mpi_column = {.counter = COUNTER_MPI_TIME, .subject = subject},
        .peer_column = {.counter = COUNTER_MPI_PEER, .subject = subject},
        .tag_column = {.counter = COUNTER_MPI_TAG, .subject = subject},
        .comm_column = {.counter = COUNTER_MPI_COMM, .subject = subject},
    };
    for (int i = 0; i < LIVE_USAGE_COUNT; i++)
        reading->usage_columns[i] =
            (struct column){.counter = (enum counter)(COUNTER_RU_TIME + i), .subject = subject};
}

static struct calls read_calls(const struct live_page *live, uint64_t now)
{
    uint32_t threads = LOAD(live->threads);
    struct calls calls = {.threads = MIN(threads, LIVE_THREADS_MAX)};
    uint64_t quiet = UINT64_MAX;

    for (const struct live_thread *one = live->thread; one < live->thread + calls.threads; one++) {
        uint64_t account = LOAD(one->account), entered = LOAD(one->entered);
        /* A call may have begun after the tick did. */
        uint64_t until = MAX(now, entered);

        calls.inside += (account & 1 ? account + 2 * until : account) >> 1;
        quiet = MIN(quiet, until - entered);
        if (account & 1 && until - entered > calls.waited) {
            calls.waited = until - entered;
            calls.oldest = one;
        }
    }
    /* A thread may listen for the whole run while the others work. */
    calls.waited = MIN(calls.waited, quiet);
    return calls;
}

static void put_argument(struct encoder *encoder, struct column *column, int64_t value)
{
    if (value >= 0)
        encoder_put(encoder, column, value);
}

/* Without a thread, the call is MPI_Finalize. */
static void put_wait(struct reading *reading, const struct live_thread *thread, double waited,
                     struct encoder *encoder)
{
    const char *given =
        thread ? reading->page->live->calls[LOAD(thread->call) % LIVE_CALLS_MAX] : "MPI_Finalize";
    struct subject subject = reading->rank;
    uint32_t comm = thread ? LOAD(thread->comm) : 0;

    for (size_t i = 0; i + 1 < LIVE_CALL_NAME_SIZE; i++) {
        char letter = LOAD(given[i]);

        if (!isalnum((unsigned char)letter) && letter != '_')
            break;
        subject.name[i] = letter;
    }
    if (!subject.name[0])
        return;
    if (!text_equal(subject.name, reading->wait_column.subject.name))
        reading->wait_column = (struct column){.counter = COUNTER_MPI_WAIT, .subject = subject};
    encoder_put(encoder, &reading->wait_column, (int64_t)MIN(waited, (double)LOG_SPAN_MAX) / USEC);
    if (comm == 0)
        return;
    put_argument(encoder, &reading->comm_column, comm);
    put_argument(encoder, &reading->peer_column, LOAD(thread->peer));
    put_argument(encoder, &reading->tag_column, LOAD(thread->tag));
}

static void put_calls(struct reading *reading, const struct timers *timers,
                      const struct sample *sample)
{
    const struct live_page *live = reading->page->live;
    bool cycles = LOAD(live->cycles);
    uint64_t span = timers->now[cycles] - timers->before[cycles];
    double tick_length = span > 0 ? (double)sample->elapsed / (double)span : 0;
    uint64_t finalizing = LOAD(live->finalizing);
    struct calls calls;

    reading->finalized = LOAD(live->finalized);
    calls = read_calls(live, timers->now[cycles]);
    /* Of a rank that began before the previous tick, this one can only be the base. */
    if (!reading->counting && LOAD(live->started) < timers->before[cycles])
        reading->inside = calls.inside;
    else if (!reading->counting)
        encoder_seed(sample->encoder, &reading->mpi_column, 0);
    reading->counting = true;
    if (calls.inside > reading->inside) {
        uint64_t rise = MIN(calls.inside - reading->inside, calls.threads * span);

        reading->mpi_time += (int64_t)((double)rise * tick_length);
        reading->inside += rise;
    }
    encoder_put(sample->encoder, &reading->mpi_column, reading->mpi_time / USEC);
    if (!calls.oldest && finalizing && finalizing < timers->now[cycles] && !reading->finalized)
        calls.waited = timers->now[cycles] - finalizing;
    if (reading->listed && span > 0 && calls.waited >= span)
        put_wait(reading, calls.oldest, (double)calls.waited * tick_length, sample->encoder);
}

static void put_usage(struct reading *reading, struct encoder *encoder)
{
    const struct live_page *live = reading->page->live;
    uint32_t version = __atomic_load_n(&live->usage_version, __ATOMIC_ACQUIRE);
    bool first = reading->usage[LIVE_USAGE_TIME] == 0;
    int64_t usage[LIVE_USAGE_COUNT];

    for (int i = 0; i < LIVE_USAGE_COUNT; i++)
        usage[i] = LOAD(live->usage[i]);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    /* A reading that was being written is left for the next tick. */
    if (version % 2 == 0 && version == LOAD(live->usage_version)) {
        for (int i = 0; i < LIVE_USAGE_COUNT; i++)
            reading->usage[i] = MAX(reading->usage[i], MIN(usage[i], USAGE_MAX));
    }
    for (int i = 0; reading->usage[LIVE_USAGE_TIME] > 0 && i < LIVE_USAGE_COUNT; i++) {
        if (first && i != LIVE_MAXRSS)
            encoder_seed(encoder, &reading->usage_columns[i], 0);
        encoder_put(encoder, &reading->usage_columns[i], reading->usage[i]);
    }
}

void reading_put(struct reading *reading, const struct timers *timers, const struct sample *sample)
{
    if (!reading->finalized)
        put_calls(reading, timers, sample);
    put_usage(reading, sample->encoder);
}
