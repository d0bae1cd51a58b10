/*
 * Follows each wait back to its root cause.
 *
 * Since two threads last met, the latecomer may itself have waited more than the other did. That
 * much of its lateness was passed on, and goes to the rank that it mostly waited because of. The
 * rest is its own. Waits come in order of their ends, so the latecomer's are charged by then.
 */
#include "analysis/waits.h"

/* A thread's recent waits. */
struct ledger {
    int64_t covered; /* one call may wait for several peers, and that time counts once */
    size_t count;
    struct delay {
        int64_t end;
        int64_t length;
        uint32_t cause; /* a process */
    } delays[WAIT_DELAYS_KEPT];
};

struct account {
    struct rank_waits waits;
    int64_t tally; /* 0 between uses */
    struct call_share {
        uint32_t region;
        int64_t weight;
    } calls[WAIT_CALLS_KEPT];
};

struct charging {
    const struct trace *trace;
    struct annex *annex;
    struct ledger **ledgers;  /* by thread; NULL until it has waited */
    struct account *accounts; /* by process */
};

static void charging_free(struct charging *charging)
{
    for (size_t i = 0; charging->ledgers && i < charging->trace->threads.count; i++)
        free(charging->ledgers[i]);
    for (size_t i = 0; charging->accounts && i < charging->trace->processes.count; i++)
        free(charging->accounts[i].waits.bins);
    free(charging->ledgers);
    free(charging->accounts);
}

static void add_up(int64_t *sum, int64_t more)
{
    if (__builtin_add_overflow(*sum, more, sum))
        *sum = INT64_MAX;
}

/* When it is full, the one that is shortest for its age gives way. */
static void remember(struct ledger *ledger, struct delay delay)
{
    size_t place = ledger->count;
    double least = INFINITY;

    for (size_t i = 0; ledger->count == WAIT_DELAYS_KEPT && i < ledger->count; i++) {
        const struct delay *old = &ledger->delays[i];
        double worth = (double)old->length / (double)(delay.end - old->end + 1);

        if (worth < least) {
            least = worth;
            place = i;
        }
    }
    ledger->count += place == ledger->count;
    ledger->delays[place] = delay;
}

/* Sums the delays after `since` that are not due to `but`, and finds whom most are due to. */
static int64_t delayed(struct charging *charging, const struct ledger *ledger, int64_t since,
                       uint32_t but, uint32_t *cause)
{
    size_t count = ledger ? ledger->count : 0;
    int64_t sum = 0, most = 0;

    for (size_t i = 0; i < count; i++) {
        const struct delay *delay = &ledger->delays[i];
        int64_t *tally = &charging->accounts[delay->cause].tally;

        if (delay->end <= since || delay->cause == but)
            continue;
        sum += delay->length;
        *tally += delay->length;
        if (*tally > most) {
            most = *tally;
            *cause = delay->cause;
        }
    }
    for (size_t i = 0; i < count; i++)
        charging->accounts[ledger->delays[i].cause].tally = 0;
    return sum;
}

/* A call that is new takes over the lightest place with its weight, so a heavy one always stays. */
static void count_call(struct account *account, uint32_t region, int64_t length)
{
    struct call_share *place = account->calls;

    for (struct call_share *call = place; call < account->calls + WAIT_CALLS_KEPT; call++) {
        if (call->region == region) {
            place = call;
            break;
        }
        place = call->weight < place->weight ? call : place;
    }
    place->region = region;
    add_up(&place->weight, length);
}

static int charge(struct charging *charging, const struct wait *wait, int64_t from, int64_t length,
                  uint32_t cause)
{
    const struct annex *annex = charging->annex;
    struct rank_waits *waits = &charging->accounts[cause].waits;

    if (length == 0)
        return 0;
    if (!waits->bins && !(waits->bins = calloc(ANNEX_BINS, sizeof(*waits->bins))))
        return -ENOMEM;
    add_up(&waits->caused, length);
    count_call(&charging->accounts[cause], wait->region, length);
    remember(charging->ledgers[wait->thread], (struct delay){wait->to, length, cause});
    for (int64_t at = from - annex->start, end = at + length; at < end;) {
        int64_t bin = at / annex->bin, until = MIN(end, (bin + 1) * annex->bin);

        add_up(&waits->bins[bin], until - at);
        at = until;
    }
    return 0;
}

static int take_wait(struct charging *charging, const struct wait *wait)
{
    uint32_t waiter = charging->trace->threads.items[wait->thread].process;
    uint32_t latecomer = charging->trace->threads.items[wait->latecomer].process;
    struct ledger **ledger = &charging->ledgers[wait->thread];
    int64_t since = MIN(wait->before, wait->from), from, passed;
    uint32_t cause = latecomer;
    int r;

    if (!*ledger && !(*ledger = calloc(1, sizeof(**ledger))))
        return -ENOMEM;
    from = MAX(wait->from, (*ledger)->covered);
    if (from >= wait->to || waiter == latecomer)
        return 0;
    (*ledger)->covered = wait->to;
    add_up(&charging->accounts[waiter].waits.waited, wait->to - from);

    passed = delayed(charging, charging->ledgers[wait->latecomer], since, waiter, &cause);
    if (passed > 0)
        passed -= delayed(charging, *ledger, since, TRACE_NONE, &(uint32_t){0});
    passed = MIN(MAX(passed, 0), wait->to - from);
    r = charge(charging, wait, from, passed, cause);
    return r < 0 ? r : charge(charging, wait, from + passed, wait->to - from - passed, latecomer);
}

/* Without what some tracers put after the name, as in "MPI_Recv() ". */
static void name_call(const struct trace *trace, struct account *account)
{
    const struct call_share *most = account->calls;
    char *name = account->waits.call;

    for (int i = 1; i < WAIT_CALLS_KEPT; i++)
        most = account->calls[i].weight > most->weight ? &account->calls[i] : most;
    if (most->weight > 0)
        text_valid(name, ANNEX_CALL_SIZE, trace->regions.items[most->region].name);
    name[strcspn(name, "( ")] = '\0';
}

static int costliest_first(const void *a, const void *b)
{
    return ORDER(((const struct rank_waits *)b)->caused, ((const struct rank_waits *)a)->caused);
}

static int by_rank(const void *left, const void *right)
{
    const struct rank_waits *a = left, *b = right;

    return ORDER(a->rank, b->rank) ?: costliest_first(a, b);
}

static int hand_over(struct charging *charging, const int64_t *mpi)
{
    struct annex *annex = charging->annex;
    size_t kept = 0;

    if (array_reserve(&annex->waits, charging->trace->processes.count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < charging->trace->processes.count; i++) {
        struct account *account = &charging->accounts[i];

        account->waits.rank = charging->trace->processes.items[i].rank;
        if (account->waits.rank < 0)
            continue;
        account->waits.mpi = mpi[i];
        name_call(charging->trace, account);
        annex->waits.items[annex->waits.count++] = account->waits;
        account->waits.bins = NULL;
    }
    array_sort(&annex->waits, costliest_first);
    for (size_t i = ANNEX_SERIES_MAX; i < annex->waits.count; i++)
        free(TAKE(annex->waits.items[i].bins));
    array_sort(&annex->waits, by_rank);
    /* Of several processes that claim one rank, the one that matters most stands for it. */
    for (size_t i = 0; i < annex->waits.count; i++) {
        if (kept > 0 && annex->waits.items[kept - 1].rank == annex->waits.items[i].rank)
            free(annex->waits.items[i].bins);
        else
            annex->waits.items[kept++] = annex->waits.items[i];
    }
    annex->waits.count = kept;
    return 0;
}

int waits_charge(const struct trace *trace, struct sorter *waits, const int64_t *mpi,
                 struct annex *annex, struct error *err)
{
    AUTO(charging_free)
    struct charging charging = {
        .trace = trace,
        .annex = annex,
        .ledgers = calloc(trace->threads.count, sizeof(struct ledger *)),
        .accounts = calloc(trace->processes.count, sizeof(struct account)),
    };
    const void *wait;
    int r;

    if (!charging.ledgers || !charging.accounts)
        return error_memory(err);
    while ((r = sorter_next(waits, &wait, err)) > 0) {
        if (take_wait(&charging, wait) < 0)
            return error_memory(err);
    }
    return r == 0 && hand_over(&charging, mpi) < 0 ? error_memory(err) : r;
}
