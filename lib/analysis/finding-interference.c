/* The finding interference: a task outside the job, or a hypervisor, took a rank's CPU. */
#include "analysis/report-delays.h"

/* One rival, on all ranks. */
struct suspect {
    uint64_t key;
    const struct rival *worst;
    double lost;
    double longest[]; /* in each step, of any rank */
};

static void suspects_free(struct map *suspects)
{
    struct suspect *suspect;

    for (size_t at = 0; (suspect = map_next(suspects, &at));)
        free(suspect);
    map_free(suspects);
}

static int add_rival(struct map *suspects, const struct delays *delays, size_t rank,
                     const struct rival *rival)
{
    struct suspect *suspect = map_get(suspects, rival->key);
    size_t steps = delays->launch->steps;

    if (!suspect) {
        suspect = calloc(1, sizeof(*suspect) + steps * sizeof(double));
        if (!suspect || map_put(suspects, rival->key, suspect) < 0) {
            free(suspect);
            return -ENOMEM;
        }
        suspect->key = rival->key;
    }
    if (!suspect->worst || rival->seconds > suspect->worst->seconds)
        suspect->worst = rival;
    for (size_t step = 0; step < steps; step++) {
        double seconds = series_at(rival->series, step);
        struct split split;

        if (seconds <= suspect->longest[step])
            continue;
        split = delays_split(delays, rank, step);
        suspect->longest[step] =
            MAX(suspect->longest[step], seconds * delays_urgency(delays, &split, step));
    }
    return 0;
}

/* Turns each suspect's delays into its share of what the steps lost, which is in `scratch`. */
static void share_out(const struct map *suspects, const struct delays *delays)
{
    for (size_t step = 0; step < delays->launch->steps; step++) {
        struct suspect *suspect;
        double all = 0;

        for (size_t at = 0; (suspect = map_next(suspects, &at));)
            all += suspect->longest[step];
        all = MAX(all, delays->steps[step].longest[CAUSE_OTHERS]);
        for (size_t at = 0; all > 0 && (suspect = map_next(suspects, &at));) {
            suspect->longest[step] *= delays->scratch[step] / all;
            suspect->lost += suspect->longest[step];
        }
    }
}

static struct suspect *costliest(const struct map *suspects)
{
    struct suspect *suspect, *most = NULL;

    for (size_t at = 0; (suspect = map_next(suspects, &at));) {
        if (!most || suspect->lost > most->lost)
            most = suspect;
    }
    return most;
}

static double taken_by(const struct delays *delays, size_t place, const void *key)
{
    const struct input_rank *rank = &delays->launch->ranks.items[place];

    for (size_t i = 0; i < rank->rivals.count; i++) {
        if (rank->rivals.items[i].key == *(const uint64_t *)key)
            /* Some of a kernel thread's time may have been charged to I/O or paging. */
            return fmin(rank->rivals.items[i].seconds,
                        delays_total(delays, place).delay[CAUSE_OTHERS]);
    }
    return 0;
}

static void name_culprit(struct buf *out, const struct culprit *who)
{
    if (who->kind == CULPRIT_UNSEEN)
        buf_printf(out, "interrupts or unseen tasks");
    else if (who->kind == CULPRIT_KTHREAD)
        buf_printf(out, "the kernel thread `%s` (pid %d)", who->name, who->pid);
    else if (!who->name[0])
        buf_printf(out, "another user's process (pid %d)", who->pid);
    else if (who->job[0])
        buf_printf(out, "`%s` (pid %d, job %s)", who->name, who->pid, who->job);
    else
        buf_printf(out, "`%s` (pid %d)", who->name, who->pid);
}

static void advise(struct finding *finding)
{
    const struct culprit *who = &finding->culprit;

    if (who->kind == CULPRIT_KTHREAD)
        buf_printf(&finding->advice,
                   "Leave a core free for the kernel (Slurm: --core-spec=1), or ask the admin to "
                   "move `%s` off the cores of jobs.",
                   who->name);
    else if (who->name[0] && !who->job[0])
        buf_printf(&finding->advice,
                   "Stop `%s`, or move it off the job's cores (taskset -apc CPUS %d). If it is not "
                   "yours, tell the admin.",
                   who->name, who->pid);
    else
        buf_printf(&finding->advice, "Ask for whole nodes (Slurm: --exclusive), or have the admin "
                                     "confine each job to its own cores.");
}

/* With `alone`, the suspect has the whole loss that is in `scratch`; else it is one of many. */
static void accuse(struct inquiry *inquiry, const struct suspect *suspect, bool alone)
{
    struct finding *finding = inquiry_add_loss(inquiry, FINDING_INTERFERENCE);
    const struct delays *delays = inquiry->delays;
    struct chief chief = {0};

    if (finding)
        chief = alone ? finding_add_chiefs(finding, delays, taken_by, &suspect->key)
                      : finding_add_delayed(finding, delays, CAUSE_OTHERS);
    if (!chief.rank)
        return;
    finding->culprit = suspect->worst->who;
    finding_tell_delay(finding, "lost", &chief);
    buf_printf(&finding->summary, " to %s", alone ? "" : "several tasks, most of all ");
    name_culprit(&finding->summary, &finding->culprit);
    buf_printf(&finding->summary, finding->ranks.count > 1 ? " on their cores" : " on its core");
    finding_tell_waiting(finding, delays, &chief);
    finding_add_evidence(finding, "runq_wait", chief.amount, "s", "task_runq_wait",
                         "rank %d was runnable but kept from CPU %s for %s", chief.rank->rank,
                         chief.rank->affinity[0] ? chief.rank->affinity : "time",
                         SECONDS(chief.amount));
    advise(finding);
}

static void detect_tasks(struct inquiry *inquiry)
{
    const struct input_launch *launch = inquiry->launch;
    struct delays *delays = inquiry->delays;
    AUTO(suspects_free) struct map suspects = {0};
    struct suspect *suspect;
    int accused = 0;

    if (!inquiry_weighs(inquiry, delays_lost_to(delays, CAUSE_OTHERS), THRESHOLD_LOST_SHARE))
        return;
    for (size_t i = 0; i < launch->ranks.count; i++) {
        const struct input_rank *rank = &launch->ranks.items[i];

        for (size_t k = 0; k < rank->rivals.count; k++)
            inquiry->failed |= add_rival(&suspects, delays, i, &rank->rivals.items[k]) < 0;
    }
    share_out(&suspects, delays);
    for (; (suspect = costliest(&suspects)) && accused < REPORT_CULPRITS_MAX; accused++) {
        if (!inquiry_weighs(inquiry, suspect->lost, THRESHOLD_LOST_SHARE))
            break;
        memcpy(delays->scratch, suspect->longest, launch->steps * sizeof(double));
        accuse(inquiry, suspect, true);
        suspect->lost = 0;
    }
    if (suspect && accused == 0)
        accuse(inquiry, suspect, false);
}

static void detect_hypervisor(struct inquiry *inquiry)
{
    struct chief chief;
    struct finding *finding = inquiry_add_cause(inquiry, FINDING_INTERFERENCE, CAUSE_STOLEN,
                                                THRESHOLD_LOST_SHARE, &chief);

    if (!finding)
        return;
    finding->culprit.kind = CULPRIT_HYPERVISOR;
    finding_tell_delay(finding, "lost", &chief);
    buf_printf(&finding->summary, " to the hypervisor, which ran other guests");
    finding_tell_waiting(finding, inquiry->delays, &chief);
    finding_add_evidence(finding, "stolen", chief.amount, "s", "cpu_steal",
                         "the kernel counted %s as stolen from rank %d's CPU",
                         SECONDS(chief.amount), chief.rank->rank);
    buf_printf(&finding->advice,
               "Use virtual machines with dedicated cores, or ones that are not burstable.");
}

void detect_interference(struct inquiry *inquiry)
{
    detect_tasks(inquiry);
    detect_hypervisor(inquiry);
}
