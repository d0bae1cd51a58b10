/* Works out whether a trace's hosts share a clock or each kept its own, and places each. */
#include "cli/attach-match.h"

#include "base/text.h"

struct measuring {
    struct match *match;
    bool first_only;
};

bool match_expects_own_clocks(const struct match *match)
{
    if (match->request->clocks)
        return text_equal(match->request->clocks, ATTACH_CLOCKS_OWN);
    return match->trace->own_clocks;
}

static struct match_node *node_of(const struct match *match, size_t thread)
{
    return match->processes[match->trace->threads.items[thread].process].node;
}

static int widen_span(void *data, const struct trace_event *event)
{
    const struct measuring *measuring = data;
    struct outline_clock *span = &node_of(measuring->match, event->thread)->span;
    uint64_t last = span->resolution ? MAX(span->offset + span->length, event->time) : event->time;

    span->offset = span->resolution ? MIN(span->offset, event->time) : event->time;
    span->length = last - span->offset;
    span->resolution = measuring->match->outline->clock.resolution;
    return measuring->first_only ? -ECANCELED : 0;
}

/* Tracks from an earlier attach reach past the events, so they are left out. */
static int read_spans(struct match *match, bool first_only, struct error *err)
{
    struct measuring measuring = {match, first_only};

    for (size_t i = 0; i < match->trace->threads.count; i++) {
        const struct match_node *node = node_of(match, i);
        int r;

        if (!node || (first_only && node->span.resolution) ||
            match->trace->threads.items[i].kind >= TRACE_METRIC_STREAM)
            continue;
        r = trace_read(match->trace, i, widen_span, &measuring, err);
        if (r < 0 && r != -ECANCELED)
            return r;
    }
    return 0;
}

static bool has_one_clock(const struct match *match)
{
    const char *clocks = match->request->clocks;

    for (size_t i = 1; i < match->outline->processes.count; i++) {
        if (match->processes[i].node != match->processes->node)
            return clocks && text_equal(clocks, ATTACH_CLOCKS_SHARED);
    }
    return true;
}

/* Hosts that start together on what should be one clock are taken to end together, unread. */
int match_measure_nodes(struct match *match, struct error *err)
{
    const struct outline_clock *whole = &match->outline->clock;
    bool read_all = !has_one_clock(match) && match_expects_own_clocks(match);
    int r = has_one_clock(match) ? 0 : read_spans(match, true, err);

    for (size_t i = 0; i < match->nodes.count; i++) {
        const struct outline_clock *span = &match->nodes.items[i].span;

        read_all |=
            span->resolution && span->offset - whole->offset > whole->length / HOSTS_START_SHARE;
    }
    if (r == 0 && read_all)
        r = read_spans(match, false, err);
    for (size_t i = 0; r == 0 && i < match->outline->processes.count; i++) {
        struct outline_clock *span =
            match->processes[i].node ? &match->processes[i].node->span : NULL;

        if (!span)
            continue;
        if (!span->resolution)
            *span = *whole;
        if (!read_all)
            span->length = whole->offset + whole->length - span->offset;
        if (whole->date)
            span->date =
                whole->date + trace_nanoseconds(match->trace, span->offset - whole->offset);
    }
    return r;
}

/* How far from the first node's start the others would start, at the most, either way. */
struct spread {
    int64_t shared;
    int64_t own;
    int64_t clocks; /* between the two ways, for one node */
    int64_t error;
    const struct match_node *unfit; /* one whose own clock never read so */
};

static int fit_node(struct match *match, struct match_node *node, struct spread *spread,
                    struct error *err)
{
    AUTO(clock_fits_free) clock_fits fits = {0};
    int64_t start = match->placement.start;
    int64_t shared = placement_time(&match->placement, node->span.offset);
    int r = match_fit_clock(match, node, &node->span, match->clock, &fits, err);

    spread->shared = MAX(spread->shared, llabs(shared - start));
    if (r < 0 || fits.count == 0) {
        spread->unfit = node;
        return r;
    }
    node->placement = malloc(sizeof(*node->placement));
    if (!node->placement)
        return error_memory(err);
    *node->placement = clock_fits_nearest(&fits, start)->placement;
    spread->own = MAX(spread->own, llabs(node->placement->start - start));
    spread->clocks = MAX(spread->clocks, llabs(node->placement->start - shared));
    spread->error = MAX(spread->error, node->placement->error);
    return 0;
}

/* A job's ranks start at about one time, which can overrule what the format suggests. */
static bool has_own_clocks(const struct match *match, const struct spread *spread)
{
    bool expected = match_expects_own_clocks(match);
    int64_t usual = expected ? spread->own : spread->shared;
    int64_t other = expected ? spread->shared : spread->own;

    if (match->request->clocks)
        return expected;
    /* No clock fits, or only that of a node without samples is missing. */
    if (spread->unfit)
        return spread->shared > ANCHOR_REACH || (expected && spread->clocks > 0);
    return expected != (usual > HOSTS_START_NOISE && other < usual / HOSTS_START_SHARE);
}

static void note_clocks(struct match *match, const struct spread *spread, bool own)
{
    char text[TIME_TEXT_SIZE];

    if (own && spread->unfit)
        match_note(match, true,
                   "the ticks of %s fit no clock of it while rankmond ran, so they are read as "
                   "the first host's",
                   spread->unfit->name);
    if (spread->clocks > match->placement.error + (own ? spread->error : 0))
        match_note(match, false, "clocks: %s; by --host-clocks %s a host would move by %s",
                   own ? "each host is on its own" : "all hosts are on the first one's",
                   own ? ATTACH_CLOCKS_SHARED : ATTACH_CLOCKS_OWN,
                   match_bound_format(text, spread->clocks));
}

int match_other_clocks(struct match *match, struct error *err)
{
    const struct match_node *first = match_first_node(match);
    struct spread spread = {0};
    bool own;

    if (has_one_clock(match))
        return 0;
    for (size_t i = 0; i < match->nodes.count; i++) {
        struct match_node *node = &match->nodes.items[i];
        int r = node->span.resolution && node != first ? fit_node(match, node, &spread, err) : 0;

        if (r < 0)
            return r;
    }
    own = has_own_clocks(match, &spread);
    note_clocks(match, &spread, own);
    if (own) {
        match->placement.error = MAX(match->placement.error, spread.error);
        return 0;
    }
    for (size_t i = 0; i < match->nodes.count; i++)
        free(TAKE(match->nodes.items[i].placement));
    placement_cover(&match->placement, &match->outline->clock);
    return 0;
}
