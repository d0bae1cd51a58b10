/* The finding memory_growth: ranks' resident memory rose steadily, to their latest samples. */
#include "analysis/report-delays.h"

/* Each part must grow by at least this share of an even part's growth, and at most its inverse. */
#define STEADY 0.33

struct growth {
    double rate; /* bytes a second; 0 if it is not steady */
    size_t first, last;
};

/* Over the steps from `first` to `last`, which both have a level. */
static double steady_rate(const struct delays *delays, const float *rss, size_t first, size_t last)
{
    const struct thresholds *thresholds = &delays->input->thresholds;
    double step = (double)delays->launch->step / SEC, grown = rss[last] - rss[first];
    double rate = grown / (double)(last - first);
    size_t at = first;

    if ((double)(last - first) * step < thresholds->of[THRESHOLD_GROWTH_TIME] ||
        grown < thresholds->of[THRESHOLD_GROWTH_SIZE] ||
        grown < thresholds->of[THRESHOLD_GROWTH_SHARE] * rss[first])
        return 0;
    for (size_t part = 1; part <= REPORT_GROWTH_PARTS; part++) {
        size_t next = first + (last - first) * part / REPORT_GROWTH_PARTS;
        double even;

        while (rss[next] <= 0)
            next++;
        even = rate * (double)(next - at);
        if (rss[next] - rss[at] < STEADY * even || rss[next] - rss[at] > even / STEADY)
            return 0;
        at = next;
    }
    return rate / step;
}

/* A program fills its arrays at its start, so the first eighth is left out, and then the half. */
static struct growth growth_of(const struct delays *delays, size_t place)
{
    const float *rss = delays->launch->ranks.items[place].series[RANK_RSS];
    struct growth growth = {0, 0, delays->launch->steps - 1};
    size_t begun = 0;

    if (!rss)
        return growth;
    while (growth.last > 0 && rss[growth.last] <= 0)
        growth.last--;
    /* Its last sample may have caught it freeing its memory. */
    if (growth.last > 0 && rss[growth.last] < rss[growth.last - 1])
        growth.last--;
    while (begun < growth.last && rss[begun] <= 0)
        begun++;
    for (size_t part = 8; part >= 2 && growth.rate == 0; part /= 4) {
        growth.first = begun + (growth.last - begun + part - 1) / part;
        while (growth.first < growth.last && rss[growth.first] <= 0)
            growth.first++;
        if (growth.last - growth.first >= REPORT_GROWTH_PARTS)
            growth.rate = steady_rate(delays, rss, growth.first, growth.last);
    }
    return growth;
}

static double rate_of(const struct delays *delays, size_t rank, const void *data UNUSED)
{
    return growth_of(delays, rank).rate;
}

/* What is left on the host: below the job's limit, or of the node's memory if that is less. */
struct outlook {
    double rate;
    double resident;
    double room; /* NAN if unknown */
    bool limited;
};

static struct outlook outlook_of(const struct delays *delays, size_t host, size_t step)
{
    const struct input_launch *launch = delays->launch;
    const struct input_host *place = &launch->hosts.items[host];
    double available = series_at(place->series[HOST_AVAILABLE], step), below;
    struct outlook outlook = {0};

    for (size_t i = 0; i < launch->ranks.count; i++) {
        if (launch->ranks.items[i].host != host)
            continue;
        outlook.rate += growth_of(delays, i).rate;
        outlook.resident += series_at(launch->ranks.items[i].series[RANK_RSS], step);
    }
    below = delays->input->nodes.items[place->node].memory_limit - outlook.resident;
    outlook.room = fmin(below, available > 0 ? available : NAN);
    outlook.limited = outlook.room == below;
    return outlook;
}

static void tell(struct finding *finding, const struct delays *delays, const struct chief *chief)
{
    const struct input_launch *launch = delays->launch;
    const struct input_node *node = node_of_rank(delays->input, launch, chief->rank);
    struct growth growth = growth_of(delays, chief->place);
    struct outlook outlook = outlook_of(delays, chief->rank->host, growth.last);
    double left = MAX(outlook.room, 0) / outlook.rate;

    finding->from = MAX(launch->zero + (int64_t)growth.first * launch->step, launch->start);
    buf_printf(&finding->summary, "%s grew steadily by %s a minute, to %s", WHERE(finding),
               BYTES(growth.rate * MINUTE / SEC),
               BYTES(chief->rank->series[RANK_RSS][growth.last]));
    finding_add_evidence(finding, "growth_rate", growth.rate, "B/s", "task_rss",
                         "rank %d's resident memory rose by %s a second", chief->rank->rank,
                         BYTES(growth.rate));
    if (!isnan(outlook.room)) {
        buf_printf(&finding->summary, "; at that rate %s", launch->ended ? "it had " : "it has ");
        if (outlook.limited)
            buf_printf(&finding->summary, "%s left to the limit of %s", SECONDS(left),
                       BYTES(node->memory_limit));
        else
            buf_printf(&finding->summary, "%s left until the node is full", SECONDS(left));
        finding_add_evidence(finding, "time_left", left, "s",
                             outlook.limited ? "cgroup_memory_limit" : "mem_available",
                             "%s was left on %s", BYTES(MAX(outlook.room, 0)), node->name);
    }
    buf_printf(&finding->summary, ".");
    buf_printf(&finding->advice,
               "Look for a leak (valgrind, heaptrack, -fsanitize=leak). If the growth is meant, "
               "ask for %s more on a node for each further hour.",
               BYTES(outlook.rate * HOUR / SEC));
}

void detect_memory_growth(struct inquiry *inquiry)
{
    struct finding *finding = NULL;
    struct chief chief = {0};

    for (size_t i = 0; !finding && i < inquiry->launch->ranks.count; i++) {
        if (growth_of(inquiry->delays, i).rate > 0)
            finding = inquiry_add(inquiry, FINDING_MEMORY_GROWTH);
    }
    if (finding)
        chief = finding_add_chiefs(finding, inquiry->delays, rate_of, NULL);
    if (chief.rank)
        tell(finding, inquiry->delays, &chief);
}
