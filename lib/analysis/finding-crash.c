/* The finding crash: the rank that a signal ended, not those that the launcher then ended. */
#include "analysis/finding-hang.h"

#include <signal.h>

/* Launchers, schedulers and terminals end a job with these. */
static bool is_sent_to_end(int number)
{
    return number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGHUP;
}

static int64_t end_of(const struct input_rank *rank)
{
    if (rank->trace.end)
        return rank->trace.end;
    return rank->exit.at ? rank->exit.at : rank->end;
}

static const struct input_rank *earlier(const struct input_rank *first,
                                        const struct input_rank *rank)
{
    return first && end_of(first) <= end_of(rank) ? first : rank;
}

/* NULL if the launch ended well, or because a rank exited or aborted. */
static const struct input_rank *find_first(const struct inquiry *inquiry)
{
    const struct input_rank *faulted = NULL, *killed = NULL, *other = NULL;

    for (size_t i = 0; i < inquiry->launch->ranks.count; i++) {
        const struct input_rank *rank = &inquiry->launch->ranks.items[i];

        if (rank->trace.signal == SIGKILL)
            killed = earlier(killed, rank);
        else if (rank->trace.signal && !is_sent_to_end(rank->trace.signal))
            faulted = earlier(faulted, rank);
        else if (rank->trace.ending[0])
            other = earlier(other, rank);
    }
    if (faulted)
        return faulted;
    /* When SIGKILL struck is known only from samples. */
    if (killed && (!other || (killed->sampled_to &&
                              end_of(killed) + inquiry->input->interval < end_of(other))))
        return killed;
    return other && other->trace.signal ? other : NULL;
}

/* A job that is cancelled loses all its ranks at about one time. */
static bool was_outlived(const struct input_launch *launch, const struct input_rank *killed)
{
    for (size_t i = 0; i < launch->ranks.count; i++) {
        const struct input_rank *rank = &launch->ranks.items[i];
        bool spared = rank->exit.at && rank->exit.signal != SIGKILL;

        if (end_of(rank) - end_of(killed) > (spared ? CRASH_TOGETHER : CRASH_CANCEL_SPREAD))
            return true;
    }
    return false;
}

/*
 * The same from exit records. They do not say who sent a signal, and under the site's service it
 * is most often the scheduler, at a time limit or a cancellation.
 */
static const struct input_rank *find_first_by_exits(const struct input_launch *launch)
{
    const struct input_rank *faulted = NULL, *sent = NULL, *other = NULL;

    for (size_t i = 0; i < launch->ranks.count; i++) {
        const struct input_rank *rank = &launch->ranks.items[i];
        int number = rank->exit.signal;

        if (is_sent_to_end(number))
            sent = earlier(sent, rank);
        else if (number)
            faulted = earlier(faulted, rank);
        if (rank->exit.code || (is_sent_to_end(number) && number != SIGKILL))
            other = earlier(other, rank);
    }
    /* A rank may abort because it lost a peer. Only on one node is the order exact. */
    if (faulted && (!sent || end_of(faulted) - end_of(sent) <=
                                 (faulted->host == sent->host ? 0 : CRASH_TOGETHER)))
        return faulted;
    if (!sent || (other && end_of(other) - end_of(sent) <= CRASH_TOGETHER))
        return NULL;
    return was_outlived(launch, sent) ? sent : NULL;
}

/* Then it was ended for a reason that has been told. */
static bool was_stuck(const struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->findings.count; i++) {
        const struct finding *finding = &inquiry->findings.items[i];

        if (finding->kind == FINDING_HANG && finding->launch == inquiry->launch->number)
            return true;
    }
    return launch_was_deadlocked(inquiry->launch);
}

static const char *advice_for(int number)
{
    if (number == SIGKILL)
        return "SIGKILL comes from outside: look for a memory or time limit in the scheduler's log "
               "and in dmesg.";
    if (is_sent_to_end(number))
        return "That signal comes from outside: a user, or the scheduler at a time limit.";
    if (number == SIGXCPU || number == SIGXFSZ)
        return "Raise the limit that 'ulimit -t' or 'ulimit -f' shows.";
    if (number == SIGABRT)
        return "The program or a library gave up: the last lines of that rank's output say why.";
    if (number == SIGILL)
        return "Build the program for this node's CPU, without -march=native on another.";
    if (number == SIGSEGV || number == SIGBUS || number == SIGFPE)
        return "Build with -g and find the line in a core file ('ulimit -c unlimited'), or with "
               "-fsanitize=address,undefined.";
    return "Find what sends that signal, or have the program handle it.";
}

void detect_crash(struct inquiry *inquiry)
{
    const struct input_launch *launch = inquiry->launch;
    const struct input_rank *first =
        launch->by_exits ? find_first_by_exits(launch) : find_first(inquiry);
    int number = first ? first->trace.signal : 0;
    bool sent = is_sent_to_end(number);
    int64_t together =
        number == SIGKILL && !launch->by_exits ? inquiry->input->interval : CRASH_TOGETHER;
    struct finding *finding;
    size_t later = 0;

    if (!first || (sent && (inquiry_has_oom_kill(inquiry) || was_stuck(inquiry))))
        return;
    finding = inquiry_add(inquiry, FINDING_CRASH);
    if (!finding)
        return;
    for (size_t i = 0; i < launch->ranks.count; i++) {
        const struct input_rank *rank = &launch->ranks.items[i];

        if (rank->trace.signal == number && end_of(rank) - end_of(first) <= together)
            finding_add_rank(finding, inquiry->input, launch, rank);
        else
            later += rank->trace.ending[0] != '\0';
    }
    finding->fatal = true;
    finding->from = finding->to = end_of(first);
    finding->seconds_lost = MAX(seconds_between(launch->start, launch->end), 0);
    finding->details = json_pack("{si si}", "signal", number, "pid", first->pid);
    buf_printf(&finding->summary, "%s %s after %s.", WHERE(finding), first->trace.ending,
               SECONDS(MAX(seconds_between(launch->start, end_of(first)), 0)));
    if (number == SIGKILL && finding->ranks.count > 1)
        buf_printf(&finding->summary, " Which was first is not known.");
    buf_printf(&finding->advice, "%s", advice_for(number));
    finding_add_evidence(finding, "signal", number, NULL, NULL, "%s (pid %d) %s", first->name,
                         first->pid, first->trace.ending);
    if (later > 0)
        finding_add_evidence(finding, "ended_after", (double)later, "ranks", NULL,
                             "%zu other rank%s ended as a result", later, text_plural(later));
}
