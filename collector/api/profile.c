/* The route /jobs/{job}/profile. */
#include "analysis/profile-shape.h"
#include "collector/api/traces.h"

/* A name is stored once but printed for each row, so a small file can have a vast answer. */
static bool is_too_large(const struct profile *sum)
{
    return sum && profile_json_cost(sum, PROFILE_SERVED_MAX) > PROFILE_SERVED_MAX;
}

int trace_add_profile(struct request *request, const struct trace_choice *choice,
                      struct profile *sum)
{
    const struct timeline_file *timeline = &choice->timeline;
    AUTO(buf_free) struct buf bytes = {0};
    size_t unweighed = 0;
    int r = 0;

    for (size_t i = 0; r == 0 && i < timeline->parts.count && db_goes_on(request->db); i++) {
        const struct timeline_part *part = &timeline->parts.items[i];

        if (choice->ranks.count > 0 && part->rank != PROFILE_COMMON &&
            !ranges_hold(&choice->ranks, part->rank))
            continue;
        r = part->rank < PROFILE_COMMON ? -EBADMSG : timeline_read_part(timeline, part, &bytes);
        if (r == 0)
            r = profile_add_encoded(sum, bytes.data, bytes.size, part->rank, NULL);
        unweighed += bytes.size;
        if (r == 0 && unweighed >= PROFILE_WEIGH_EVERY) {
            unweighed = 0;
            r = is_too_large(sum) ? -E2BIG : 0;
        }
    }
    return r == 0 && is_too_large(sum) ? -E2BIG : r;
}

static int answer_profile(struct request *request)
{
    AUTO(trace_choice_free) struct trace_choice choice = NO_TRACE_CHOICE;
    AUTO(profile_free) struct profile sum = {0};
    const char *paths = request_text(request, "paths") ?: "false";
    json_t *answer;
    int r = trace_choose(request, &choice);

    if (r < 0)
        return r;
    if (!text_equal(paths, "true") && !text_equal(paths, "false"))
        return refuse_parameter(request, "paths: '%.100s' is neither true nor false", paths);
    if (choice.timeline.fd < 0)
        return refuse_unknown_trace(request);
    r = trace_add_profile(request, &choice, &sum);
    if (r == -E2BIG)
        return refuse(request, 400, "too_much_work",
                      "the profile is too large for the collector; choose fewer 'ranks', or run "
                      "'rankmon profile' on the trace");
    if (r < 0)
        return refuse_trace(request, r);
    if (choice.ranks.count > 0 && sum.ranks.count == 0)
        return refuse(request, 404, "unknown_rank",
                      "the trace has none of those ranks; leave 'ranks' out to see which it has");
    answer = profile_json(&sum);
    if (answer && text_equal(paths, "true"))
        request->body.failed |=
            json_object_set_new(answer, "paths", profile_paths_json(&sum, PROFILE_PATHS_SERVED)) <
            0;
    return request_answer(request, answer);
}

const struct route profile_route = {
    .path = "/api/v1/jobs/{job}/profile",
    .summary = "The profile of an imported trace, as 'rankmon profile --json' gives it",
    .parameters =
        PARAMETERS(TRACE_PARAMETERS,
                   PARAMETER("paths", "true adds the tree of call paths, for a flame graph")),
    .answer = PROFILE_SHAPE,
    .run = answer_profile,
};
