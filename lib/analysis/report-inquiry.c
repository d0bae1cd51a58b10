/* What detectors share: adding a finding, its span, and the ranks in which its cause lies. */
#include "analysis/report-delays.h"

/* A finding's span leaves out steps below this share of its usual loss, and this much at each end.
 */
#define SPAN_QUIET 0.2
#define SPAN_EDGE 0.01

struct finding *inquiry_add(struct inquiry *inquiry, enum finding_kind kind)
{
    const struct input_launch *launch = inquiry->launch;
    struct finding *finding = array_add(&inquiry->findings);

    if (finding)
        *finding = (struct finding){
            .kind = kind, .launch = launch->number, .from = launch->start, .to = launch->end};
    inquiry->failed |= !finding;
    return finding;
}

bool inquiry_is_last(const struct inquiry *inquiry)
{
    return inquiry->launch + 1 == inquiry->input->launches.items + inquiry->input->launches.count;
}

/* The launch's own are the latest. */
bool inquiry_has_oom_kill(const struct inquiry *inquiry)
{
    for (size_t i = inquiry->findings.count; i-- > 0;) {
        const struct finding *finding = &inquiry->findings.items[i];

        if (finding->launch >= 0 && finding->launch != inquiry->launch->number)
            break;
        if (finding->kind == FINDING_MEMORY_PRESSURE && finding->fatal)
            return true;
    }
    return false;
}

bool inquiry_weighs(const struct inquiry *inquiry, double lost, enum threshold share)
{
    const struct input_launch *launch = inquiry->launch;

    return lost >= threshold_of(inquiry, THRESHOLD_LOST_TIME) &&
           lost >= threshold_of(inquiry, share) * seconds_between(launch->start, launch->end);
}

static void set_span(struct finding *finding, const struct input_launch *launch, const double *lost)
{
    double usual = 0, loud = 0, passed = 0;
    size_t first = 0, last = 0;

    for (size_t step = 0; step < launch->steps; step++)
        usual += lost[step] * lost[step] / finding->seconds_lost;
    for (size_t step = 0; step < launch->steps; step++)
        loud += lost[step] >= SPAN_QUIET * usual ? lost[step] : 0;
    for (size_t step = 0; step < launch->steps; step++) {
        if (lost[step] < SPAN_QUIET * usual)
            continue;
        if (passed <= SPAN_EDGE * loud)
            first = step;
        if (passed < (1 - SPAN_EDGE) * loud)
            last = step;
        passed += lost[step];
    }
    finding->from = MAX(launch->zero + (int64_t)first * launch->step, launch->start);
    finding->to = MIN(launch->zero + (int64_t)(last + 1) * launch->step, launch->end);
    finding->from = MIN(finding->from, finding->to);
}

struct finding *inquiry_add_loss(struct inquiry *inquiry, enum finding_kind kind)
{
    struct finding *finding = inquiry_add(inquiry, kind);

    for (size_t step = 0; finding && step < inquiry->launch->steps; step++)
        finding->seconds_lost += inquiry->delays->scratch[step];
    if (finding && finding->seconds_lost > 0)
        set_span(finding, inquiry->launch, inquiry->delays->scratch);
    return finding;
}

struct chief finding_add_chiefs(struct finding *finding, const struct delays *delays,
                                rank_amount *amount, const void *data)
{
    const struct input_launch *launch = delays->launch;
    AUTO_FREE double *amounts = calloc(launch->ranks.count + 1, sizeof(*amounts));
    struct chief chief = {0};

    finding->failed |= !amounts;
    for (size_t i = 0; amounts && i < launch->ranks.count; i++) {
        amounts[i] = amount(delays, i, data);
        if (amounts[i] > chief.amount)
            chief = (struct chief){&launch->ranks.items[i], i, amounts[i]};
    }
    for (size_t i = 0; chief.rank && i < launch->ranks.count; i++) {
        if (amounts[i] >= chief.amount / 2)
            finding_add_rank(finding, delays->input, launch, &launch->ranks.items[i]);
    }
    return chief;
}

static double delay_by(const struct delays *delays, size_t rank, const void *cause)
{
    return delays_total(delays, rank).delay[*(const enum cause *)cause];
}

struct chief finding_add_delayed(struct finding *finding, const struct delays *delays,
                                 enum cause cause)
{
    return finding_add_chiefs(finding, delays, delay_by, &cause);
}

struct finding *inquiry_add_cause(struct inquiry *inquiry, enum finding_kind kind, enum cause cause,
                                  enum threshold share, struct chief *chief)
{
    struct finding *finding = inquiry_weighs(inquiry, delays_lost_to(inquiry->delays, cause), share)
                                  ? inquiry_add_loss(inquiry, kind)
                                  : NULL;

    *chief = finding ? finding_add_delayed(finding, inquiry->delays, cause) : (struct chief){0};
    return chief->rank ? finding : NULL;
}

void finding_tell_delay(struct finding *finding, const char *verb, const struct chief *chief)
{
    bool several = finding->ranks.count > 1;

    buf_printf(&finding->summary, "%s %s %s%s%s", WHERE(finding), verb, several ? "up to " : "",
               SECONDS(chief->amount), several ? " each" : "");
}

void finding_tell_waiting(struct finding *finding, const struct delays *delays,
                          const struct chief *chief)
{
    const struct input_launch *launch = delays->launch;
    double caused = series_sum(chief->rank->series[RANK_CAUSED], launch->steps);
    const char *call = chief->rank->trace.call;

    if ((!delays->has_mpi && !launch->traced) || finding->ranks.count >= launch->ranks.count) {
        buf_printf(&finding->summary, ".");
        return;
    }
    buf_printf(&finding->summary, "; the other rank%s waited for %s in %s.",
               text_plural(launch->ranks.count - finding->ranks.count),
               finding->ranks.count > 1 ? "them" : "it", call[0] ? call : "MPI");
    if (caused > 0)
        finding_add_evidence(finding, "caused_wait", caused, "s", "mpi_time",
                             "by the trace, the others waited %s in all for rank %d",
                             SECONDS(caused), chief->rank->rank);
}
