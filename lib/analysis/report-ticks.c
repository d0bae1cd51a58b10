/*
 * Charges a rank's wait for a CPU to what had that CPU. A sample gives only each thread's last
 * CPU, so the argument is made over all the CPUs that the waiting thread may use.
 */
#include "analysis/report-ticks.h"

/* A wait below this share of a tick is not worth an argument. */
#define SLIGHT 0.005
/* Threads that spin for a delayed one are as busy as it is, so waiting counts for more. */
#define WEIGHT_OF_WAITING 1.5

struct entering {
    const struct node_tick *tick;
    double length;
    double own_waited;  /* on all CPUs */
    size_t first_other; /* no thread of others comes before it */

    /* The sums over the latest set of CPUs, since neighbours often have the same. */
    const ranges *summed;
    struct tick_cpu sum;
    unsigned cpus;
};

static struct tick_cpu *cpu_of(const struct node_tick *tick, size_t thread)
{
    int32_t cpu = tick->uses[thread].cpu;

    return cpu >= 0 && (size_t)cpu < tick->cpu_count ? &tick->cpus[cpu] : NULL;
}

static void sum_by_cpu(struct entering *entering)
{
    const struct node_tick *tick = entering->tick;

    for (size_t i = 0; i < tick->cpu_count; i++)
        tick->cpus[i].own_ran = tick->cpus[i].own_waited = tick->cpus[i].others_ran = 0;
    entering->first_other = tick->count;
    for (size_t i = 0; i < tick->count; i++) {
        const struct tick_use *use = &tick->uses[i];
        struct tick_cpu *cpu = use->state ? cpu_of(tick, i) : NULL;

        if (cpu && tick->threads[i].own) {
            cpu->own_ran += use->ran;
            cpu->own_waited += use->waited;
            entering->own_waited += use->waited;
        } else if (cpu) {
            cpu->others_ran += use->ran;
            entering->first_other = MIN(entering->first_other, i);
        }
    }
}

static bool may_use(const ranges *allowed, int64_t cpu)
{
    return allowed->count == 0 || ranges_hold(allowed, cpu);
}

static void sum_over(struct entering *entering, const ranges *allowed)
{
    const struct node_tick *tick = entering->tick;
    const struct range all = {0, UINT32_MAX};

    if (entering->summed == allowed)
        return;
    entering->summed = allowed;
    entering->sum = (struct tick_cpu){0};
    entering->cpus = 0;
    for (size_t i = 0; i < MAX(allowed->count, 1); i++) {
        const struct range *range = allowed->count > 0 ? &allowed->items[i] : &all;

        for (size_t cpu = range->first; cpu <= range->last && cpu < tick->cpu_count; cpu++) {
            entering->sum.idle += tick->cpus[cpu].idle;
            entering->sum.stolen += tick->cpus[cpu].stolen;
            entering->sum.own_ran += tick->cpus[cpu].own_ran;
            entering->sum.own_waited += tick->cpus[cpu].own_waited;
            entering->sum.others_ran += tick->cpus[cpu].others_ran;
            entering->cpus++;
        }
    }
}

/* When the list is full, a newcomer takes the place of one that has less in all than it now has. */
static int charge_rival(const struct tick_thread *victim, uint64_t key, const struct culprit *who,
                        int64_t from, int64_t to, double seconds)
{
    struct input_rank *rank = victim->rank;
    struct rival *rival = NULL, *least = NULL;

    for (size_t i = 0; i < rank->rivals.count; i++) {
        if (rank->rivals.items[i].key == key)
            rival = &rank->rivals.items[i];
        if (!least || rank->rivals.items[i].seconds < least->seconds)
            least = &rank->rivals.items[i];
    }
    if (!rival) {
        rival = rank->rivals.count < REPORT_RIVALS_MAX ? array_add(&rank->rivals) : least;
        if (!rival)
            return -ENOMEM;
        free(rival->series);
        *rival = (struct rival){.key = key, .who = *who};
    }
    /* A majority vote, so that of many processes with one name the chief one is given. */
    rival->lead += rival->who.pid == who->pid ? seconds : -seconds;
    if (rival->lead < 0) {
        rival->who = *who;
        rival->lead = -rival->lead;
    }
    rival->seconds += seconds;
    if (who->kind != CULPRIT_PROCESS &&
        series_spread(&rank->series[RANK_FOR_KERNEL], victim->launch, from, to, seconds) < 0)
        return -ENOMEM;
    return series_spread(&rival->series, victim->launch, from, to, seconds);
}

/* The time of a CPU, or of several, that no task with a series accounts for. */
static double unseen_on(const struct tick_cpu *cpu, double capacity, unsigned cpus)
{
    double unseen = capacity - cpu->idle - cpu->stolen - cpu->own_ran - cpu->others_ran;

    return unseen > REPORT_CPU_QUANTUM * (1 + sqrt(cpus)) ? unseen : 0;
}

/* Shares it among those on the thread's own CPU, if they can explain it, and else on any of its. */
static int charge_others(const struct entering *entering, size_t lead, int64_t from, double seconds)
{
    const struct node_tick *tick = entering->tick;
    const struct tick_thread *victim = &tick->threads[lead];
    const struct tick_cpu *here = cpu_of(tick, lead);
    bool near = here && here->others_ran >= seconds / 2;
    double unseen =
        near ? 0 : unseen_on(&entering->sum, entering->cpus * entering->length, entering->cpus);
    double all = (near ? here->others_ran : entering->sum.others_ran) + unseen;
    int r = series_spread(&victim->rank->series[RANK_FOR_OTHERS], victim->launch, from, tick->to,
                          seconds);

    for (size_t i = entering->first_other; r == 0 && i < tick->count; i++) {
        const struct tick_thread *other = &tick->threads[i];
        const struct tick_use *use = &tick->uses[i];

        if (!other->own && use->state && use->ran > 0 && cpu_of(tick, i) &&
            (near ? cpu_of(tick, i) == here : may_use(victim->allowed, use->cpu)))
            r = charge_rival(victim, other->key, &other->who, from, tick->to,
                             seconds * use->ran / all);
    }
    if (r == 0 && unseen > 0)
        r = charge_rival(victim, 0, &(struct culprit){.kind = CULPRIT_UNSEEN}, from, tick->to,
                         seconds * unseen / all);
    return r;
}

struct blame {
    double quota;
    double own;
    double others;
};

static struct blame blame_for(const struct entering *entering, size_t lead)
{
    const struct node_tick *tick = entering->tick;
    const struct tick_use *use = &tick->uses[lead];
    const struct tick_cpu *sum = &entering->sum, *here = cpu_of(tick, lead);
    double capacity = entering->cpus * entering->length;
    /* The counter rises when a throttling ends, so beside it an idle CPU is the better measure. */
    double held =
        tick->throttled > 0
            ? fmin(fmax(tick->throttled / entering->own_waited, sum->idle / sum->own_waited), 1)
            : 0;
    double wanted = sum->own_ran + sum->own_waited * (1 - held);
    double others = sum->others_ran + unseen_on(sum, capacity, entering->cpus);
    bool own_here = here && here->own_ran - use->ran > REPORT_CPU_QUANTUM / 2;
    bool roomy = sum->idle > entering->length / 2;
    struct blame blame = {.quota = use->waited * held};
    double rest = use->waited - blame.quota;

    /* What the job wanted beyond these CPUs, it would have waited for on an empty node too. */
    if (sum->own_waited > 0 && sum->own_ran > use->ran)
        blame.own = MIN(
            MAX(wanted - capacity - REPORT_CPU_QUANTUM, 0) * use->waited / sum->own_waited, rest);
    rest -= blame.own;
    /* While some of its CPUs are idle, only what is on the same one can be in its way. */
    if (roomy && here)
        others = here->others_ran + unseen_on(here, entering->length, 1);
    blame.others = others > 0 ? MIN(rest, others + REPORT_CPU_QUANTUM) : 0;
    rest -= blame.others;
    /* Only a quota keeps a runnable thread from an idle CPU, whether or not its counter is read. */
    if (own_here || blame.own > 0)
        blame.own += rest;
    else if (held > 0 || (rest > REPORT_CPU_QUANTUM && sum->idle > rest / 2))
        blame.quota += rest;
    else if (others > 0)
        blame.others += rest;
    return blame;
}

static int enter_wait(struct entering *entering, size_t lead)
{
    const struct node_tick *tick = entering->tick;
    const struct tick_thread *thread = &tick->threads[lead];
    const struct tick_use *use = &tick->uses[lead];
    float **series = thread->rank->series;
    /* The kernel counts a wait when it ends, so a long one reaches back into earlier ticks. */
    double reach = MIN(use->waited + use->ran - REPORT_CPU_QUANTUM,
                       seconds_between(thread->launch->zero, tick->to));
    int64_t from = MIN(tick->from, tick->to - (int64_t)(reach * SEC));
    int r = series_spread(&series[RANK_WAITING], thread->launch, from, tick->to, use->waited);
    struct blame blame;

    if (r < 0 || use->waited < SLIGHT * entering->length)
        return r;
    sum_over(entering, thread->allowed);
    blame = blame_for(entering, lead);
    if (blame.quota > 0)
        r = series_spread(&series[RANK_FOR_QUOTA], thread->launch, from, tick->to, blame.quota);
    if (r == 0 && blame.own > 0)
        r = series_spread(&series[RANK_FOR_OWN], thread->launch, from, tick->to, blame.own);
    return r == 0 && blame.others > 0 ? charge_others(entering, lead, from, blame.others) : r;
}

static double weight_of(const struct tick_use *use, double length)
{
    return use->ran + WEIGHT_OF_WAITING * use->waited + use->io_wait +
           (use->state == 'D' ? length / 2 : 0) + (use->state == 'R' ? length * SLIGHT : 0);
}

static void note_threads(const struct tick_thread *lead, double threads)
{
    struct input_rank *rank = lead->rank;

    /* A rank is bound after it starts, so a later tick wins unless it is clearly quieter. */
    if (threads < rank->threads - 0.5)
        return;
    rank->threads = MAX(rank->threads, threads);
    if (text_equal(rank->affinity, lead->affinity))
        return;
    text_copy(rank->affinity, sizeof(rank->affinity), lead->affinity);
    rank->cpus = 0;
    for (size_t i = 0; i < lead->allowed->count; i++)
        rank->cpus += lead->allowed->items[i].last - lead->allowed->items[i].first + 1;
}

/* The threads from `first` up to `end` are one rank's. */
static int enter_rank(struct entering *entering, size_t first, size_t end)
{
    const struct node_tick *tick = entering->tick;
    struct input_rank *rank = tick->threads[first].rank;
    double amounts[RANK_SERIES_COUNT] = {0}, length = entering->length, threads = 0;
    int64_t from = MAX(tick->from, MIN(rank->start, tick->to));
    const struct tick_use *lead = NULL;
    const struct tick_cpu *cpu;
    size_t place;
    int r = 0;

    for (const struct tick_use *use = tick->uses + first; use < tick->uses + end; use++) {
        if (!use->state)
            continue;
        if (!lead || weight_of(use, length) > weight_of(lead, length))
            lead = use;
        amounts[RANK_FAULTS] += use->faults;
        threads += MIN((use->ran + use->waited) / length, 1);
    }
    if (!lead)
        return 0;
    place = (size_t)(lead - tick->uses);
    cpu = cpu_of(tick, place);
    note_threads(&tick->threads[place], threads);
    rank->sampled_to = MAX(rank->sampled_to, tick->to);
    amounts[RANK_SAMPLED] = seconds_between(from, tick->to);
    amounts[RANK_RUNNING] = lead->ran;
    amounts[RANK_IO_WAIT] = lead->io_wait;
    if (cpu && lead->ran > 0)
        amounts[RANK_STOLEN] = cpu->stolen * lead->ran / (cpu->own_ran + cpu->others_ran);
    if (lead->state != 'R')
        amounts[lead->state == 'D' ? RANK_SEEN_BLOCKED : RANK_SEEN_ASLEEP] = amounts[RANK_SAMPLED];
    for (size_t i = 0; r == 0 && i < RANK_SERIES_COUNT; i++) {
        if (amounts[i] > 0)
            r = series_spread(&rank->series[i], tick->threads[first].launch, from, tick->to,
                              amounts[i]);
    }
    return r == 0 && lead->waited > 0 ? enter_wait(entering, place) : r;
}

/*
 * Without ranks, the job stands still while one of its threads is blocked and none runs. The share
 * of ticks that find it so is that share of its time, so each of them counts whole.
 */
static void enter_lull(const struct node_tick *tick)
{
    struct lull *lull = &tick->node->lull;
    const char *name = NULL;

    for (size_t i = 0; i < tick->count; i++) {
        if (!tick->threads[i].own)
            continue;
        if (tick->uses[i].state == 'R')
            return;
        if (tick->uses[i].state == 'D')
            name = tick->threads[i].who.name;
    }
    if (!name)
        return;
    if (lull->blocked == 0)
        lull->from = tick->from;
    lull->to = tick->to;
    lull->blocked += tick->lull;
    lull->lead += text_equal(lull->name, name) ? tick->lull : -tick->lull;
    if (lull->lead < 0) {
        text_copy(lull->name, sizeof(lull->name), name);
        lull->lead = -lull->lead;
    }
}

int node_tick_enter(const struct node_tick *tick)
{
    struct entering entering = {.tick = tick, .length = seconds_between(tick->from, tick->to)};
    int r = 0;

    sum_by_cpu(&entering);
    if (tick->lull > 0)
        enter_lull(tick);
    for (size_t first = 0, end; r == 0 && first < tick->count; first = end) {
        const struct input_rank *rank = tick->threads[first].rank;

        for (end = first + 1; end < tick->count && tick->threads[end].rank == rank;)
            end++;
        if (rank)
            r = enter_rank(&entering, first, end);
    }
    return r;
}
