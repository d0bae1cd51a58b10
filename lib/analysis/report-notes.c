/* Says what a report could not know, and what would add it. */
#include "analysis/report-account.h"

/* A launch needs so many ticks for findings, and samples for this share of its ranks' time. */
#define TICKS_LEAST 5
#define COVERED_LEAST 0.9

struct lacks {
    bool agent, trace, exits, checked;
    size_t unseen_ranks;
    double wall, sampled; /* summed over ranks */
    int64_t longest;
};

static void note_launch(struct lacks *lacks, const struct input_launch *launch, int64_t interval)
{
    bool has_agent = launch->traced, any_ended = false, any_ending = false;

    for (size_t i = 0; i < launch->ranks.count; i++) {
        const struct input_rank *rank = &launch->ranks.items[i];

        has_agent |= rank->series[RANK_MPI] || rank->trace.mpi > 0;
        any_ended |= rank->ended;
        any_ending |= rank->trace.ending_known;
        /* No sample holds a rank's last part of an interval. */
        lacks->wall += MAX(seconds_between(rank->start + 2 * interval, rank->end), 0);
        lacks->sampled += series_sum(rank->series[RANK_SAMPLED], launch->steps);
    }
    if (MAX(launch->size, launch->ranks.count) > 1) {
        lacks->agent |= !has_agent;
        lacks->trace |= has_agent && !launch->traced;
    }
    lacks->exits |= any_ended && !any_ending;
    lacks->checked |= launch->checked;
    lacks->unseen_ranks += launch->size - MIN(launch->ranks.count, launch->size);
    lacks->longest = MAX(lacks->longest, launch->end - launch->start);
}

json_t *account_notes(const struct report_input *input)
{
    AUTO_JSON json_t *notes = json_array();
    struct lacks lacks = {0};

    for (size_t i = 0; i < input->launches.count; i++)
        note_launch(&lacks, &input->launches.items[i], input->interval);

    bool is_short = lacks.longest < TICKS_LEAST * input->interval;
    const struct {
        bool holds;
        const char *code, *text;
    } rows[] = {
        {lacks.checked, "checked",
         "The run was checked (--check), which distorts its timings; time it again without."},
        {!input->ended, "running", "The job is still running; this is its account so far."},
        {input->estimated, "estimated",
         "The job is too large to read whole: this is estimated from stretches spread over it."},
        {is_short, "short",
         "It ran for too few samples to judge; 'rankmon run --interval' can take them faster."},
        {!is_short && lacks.sampled == 0, "no_samples",
         "Its ranks have no samples: they have expired, or the source tasks was off."},
        {!is_short && lacks.sampled > 0 &&
             (lacks.sampled < COVERED_LEAST * lacks.wall || lacks.unseen_ranks > 0),
         "gaps", "Some ranks or times have no samples, so findings may be missing or too small."},
        {lacks.agent, "no_agent",
         "Without the agent, waiting in MPI looks like work. 'rankmon env' or 'rankmon run' adds "
         "efficiencies, imbalance and hangs."},
        {lacks.trace, "no_trace",
         "A trace ('rankmon run', or 'rankmon import') would charge each wait to the rank and the "
         "call that caused it."},
        {lacks.exits, "no_exits",
         "How its ranks ended is not known, so a crash would be missed: that needs the daemon's "
         "exit records, or 'rankmon run' with a trace."},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].holds && json_array_append_new(notes, json_pack("{ss ss}", "code", rows[i].code,
                                                                    "text", rows[i].text)) < 0)
            return NULL;
    }
    return TAKE(notes);
}
