/* The first pass of a query: finds its series, labels and filters them, and groups them. */
#include "collector/query/query.h"

#include "base/hash.h"
#include "base/text.h"
#include "collector/query/threads.h"

/* A series that the node has, before it is known to be selected. */
struct candidate {
    struct subject subject;
    struct series series;
};

struct survey {
    struct plan *plan;
    const struct selected_node *node;
    bool taping;
    struct threads threads;
    struct map candidates;
};

void query_free(struct query *query)
{
    for (size_t i = 0; i < query->nodes.count; i++)
        free(query->nodes.items[i].name);
    free(query->nodes.items);
    free(query->tracks.items);
    ranges_free(&query->ranks);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->all.count; i++)
        series_free(plan->all.items[i]);
    free(plan->all.items);
    free(plan->results.items);
    map_free(&plan->by_key);
    places_free(&plan->places);
    history_free(&plan->history);
    free(plan);
}

static int tape_excerpt(struct survey *survey, const struct excerpt *excerpt, struct series *series)
{
    struct plan *plan = survey->plan;
    size_t before = tape_size(&series->tape);
    int r = 0;

    /* Nodes are alike, and a tape that grows is copied. */
    if (before == 0 && plan->shortest_tape > CHUNK_TICKS)
        r = array_reserve(&series->tape.entries, plan->shortest_tape + 2 * (size_t)CHUNK_TICKS);
    if (r == 0)
        r = history_read(&plan->history, excerpt, series->track, &series->tape);
    plan->taped_size += tape_size(&series->tape) - before;
    survey->taping = plan->taped_size <= QUERY_TAPES_SIZE;
    return r;
}

static int survey_excerpt(const struct excerpt *excerpt, void *data)
{
    struct survey *survey = data;
    uint64_t key = plan_key(survey->node->id, excerpt);
    struct candidate *candidate = map_get(&survey->candidates, key);

    if (!candidate) {
        if (survey->candidates.count == QUERY_SERIES_MAX)
            return -ERANGE;
        candidate = calloc(1, sizeof(*candidate));
        if (!candidate || map_put(&survey->candidates, key, candidate) < 0) {
            free(candidate);
            return -ENOMEM;
        }
        candidate->subject = *excerpt->subject;
        candidate->series.key = key;
        candidate->series.position = excerpt->track;
        candidate->series.track = survey->plan->query->tracks.items[excerpt->track].track;
    }
    extent_add(&candidate->series.extent, excerpt->extent);
    return survey->taping ? tape_excerpt(survey, excerpt, &candidate->series) : 0;
}

static int survey_threads(struct block *block, void *data)
{
    struct survey *survey = data;

    return threads_note(&survey->threads, block);
}

static bool job_is_selected(const struct query *query, const struct place *place)
{
    return viewer_sees(&query->viewer, place->uid) && (!query->job || query->job == place->job);
}

/* Labels a rank or a job's thread. Gives false if it is not selected, or not the viewer's. */
static bool label_place(const struct query *query, const struct place *place, int32_t rank,
                        struct labels *labels)
{
    if (!place || !job_is_selected(query, place) ||
        (query->launch >= 0 && query->launch != place->launch) ||
        (query->ranks.count > 0 && !ranges_hold(&query->ranks, rank)))
        return false;
    labels->has |= 1U << LABEL_JOB;
    labels->job = place;
    if (place->launch >= 0)
        labels_set_number(labels, LABEL_LAUNCH, (uint32_t)place->launch);
    if (rank >= 0)
        labels_set_number(labels, LABEL_RANK, (uint32_t)rank);
    return true;
}

static bool label_thread(struct survey *survey, const struct subject *subject,
                         struct labels *labels)
{
    const struct thread *thread = threads_find(&survey->threads, subject);
    const struct query *query = survey->plan->query;
    const struct place *place;
    int32_t rank;

    if (!thread)
        return false;
    labels_set_number(labels, LABEL_TID, subject->number);
    labels->thread_start = subject->ref;
    place = place_of_task(&survey->plan->places, survey->node->id, &thread->task, &rank);
    if (place)
        return label_place(query, place, rank, labels);
    return !query->job && query->launch < 0 && query->ranks.count == 0 &&
           (thread->task.kind == TASK_KTHREAD || viewer_sees(&query->viewer, thread->task.uid));
}

/* What a job used as a whole belongs to no launch or rank, which here only pick the nodes. */
static bool label_job(struct survey *survey, const struct subject *subject, struct labels *labels)
{
    const struct query *query = survey->plan->query;

    labels->has |= 1U << LABEL_JOB;
    labels->job = place_of_job(&survey->plan->places, survey->node->id, subject->ref);
    return labels->job && job_is_selected(query, labels->job);
}

/*
 * A job includes its work outside ranks. The source tasks counts the job's own command with all
 * its launches, so that alone is the job; hardware counters leave it when a launch begins.
 */
static bool label_rank(struct survey *survey, const struct subject *subject, struct series *series)
{
    const struct query *query = survey->plan->query;
    const struct place *place =
        place_of_launch(&survey->plan->places, survey->node->id, subject->ref);
    bool whole_job = query->tracks.items[series->position].scope == SCOPE_JOB &&
                     query->launch < 0 && query->ranks.count == 0;
    bool counted_twice =
        place && place->within_whole && track_command_holds_launches(series->track);

    if (whole_job ? counted_twice : place && place->hidden)
        return false;
    return label_place(query, place, (int32_t)subject->number, &series->labels);
}

static bool label(struct survey *survey, const struct subject *subject, struct series *series)
{
    struct labels *labels = &series->labels;

    *labels = (struct labels){.has = 1U << LABEL_NODE, .node = survey->node->name};
    text_copy(labels->name, sizeof(labels->name), subject->name);
    if (series->track->by_event)
        labels->has |= 1U << LABEL_EVENT;
    switch (subject->scope) {
    case SCOPE_CPU:
        labels_set_number(labels, LABEL_CPU, subject->number);
        return true;
    case SCOPE_DEVICE:
        labels->has |= 1U << LABEL_DEVICE;
        return true;
    case SCOPE_JOB:
        return label_job(survey, subject, labels);
    case SCOPE_RANK:
        return label_rank(survey, subject, series);
    case SCOPE_THREAD:
        return label_thread(survey, subject, labels);
    default:
        return true;
    }
}

/* Adds a copy of `model` to the plan, and takes its tape. */
static int adopt(struct plan *plan, struct series *model)
{
    struct series *series;

    if (plan->all.count == QUERY_SERIES_MAX)
        return -ERANGE;
    series = array_reserve(&plan->all, plan->all.count + 1) < 0 ? NULL : malloc(sizeof(*series));
    if (!series)
        return -ENOMEM;
    *series = *model;
    model->tape = (struct tape){0};
    plan->all.items[plan->all.count++] = series;
    return map_put(&plan->by_key, series->key, series);
}

static int survey_node(struct plan *plan, size_t index)
{
    const struct selected_node *node = &plan->query->nodes.items[index];
    struct survey survey = {.plan = plan, .node = node, .taping = plan->taped_nodes == index};
    struct candidate *candidate;
    int r = plan_walk(plan, (struct walk){.node = node->id,
                                          .visit = survey_excerpt,
                                          .visit_block = survey_threads,
                                          .data = &survey});

    if (survey.taping) {
        plan->taped_nodes++;
        plan->taped_damage = plan->walker.damaged;
    }
    plan->shortest_tape = survey.candidates.count ? SIZE_MAX : 0;
    for (size_t at = 0; (candidate = map_next(&survey.candidates, &at));) {
        plan->shortest_tape = MIN(plan->shortest_tape, candidate->series.tape.entries.count);
        if (!survey.taping)
            tape_free(&candidate->series.tape);
        if (r == 0 && label(&survey, &candidate->subject, &candidate->series))
            r = adopt(plan, &candidate->series);
        tape_free(&candidate->series.tape);
        free(candidate);
    }
    map_free(&survey.candidates);
    threads_free(&survey.threads);
    return r;
}

/* Whether the nodes so far show that the rest cannot fit, so that the refusal comes early. */
static bool is_hopeless(const struct plan *plan, size_t surveyed)
{
    int64_t work = plan->history.work;

    return work > QUERY_WORK_TRIAL && surveyed >= QUERY_NODES_TRIAL &&
           work / (int64_t)surveyed * (int64_t)plan->query->nodes.count >
               2 * (int64_t)QUERY_WORK_MAX;
}

/* Puts `part` into the series that has only its labels in `kept`. `stage` keeps groupings apart. */
static int group(struct plan *plan, struct series *part, unsigned kept, enum aggregate across,
                 uint64_t stage)
{
    struct series model = {
        .track = part->track, .position = part->position, .labels = part->labels, .across = across};
    int r = 0;

    model.labels.has &= kept;
    model.key =
        labels_hash(hash_number(hash_number(UINT64_MAX, stage), part->position), &model.labels);
    if (!map_get(&plan->by_key, model.key))
        r = adopt(plan, &model);
    if (r < 0)
        return r;
    part->into = map_get(&plan->by_key, model.key);
    extent_add(&part->into->extent, &part->extent);
    return 0;
}

static int group_all(struct plan *plan)
{
    const struct query *query = plan->query;
    int r = 0;

    for (size_t i = 0, count = plan->all.count; r == 0 && i < count; i++) {
        struct series *part = plan->all.items[i];

        if (query->tracks.items[part->position].scope == SCOPE_JOB)
            r = group(plan, part, 1U << LABEL_JOB | 1U << LABEL_EVENT,
                      part->track->kind == TRACK_RATIO ? AGGREGATE_WEIGHTED : AGGREGATE_SUM, 0);
    }
    for (size_t i = 0, count = plan->all.count; r == 0 && query->across && i < count; i++) {
        if (!plan->all.items[i]->into)
            r = group(plan, plan->all.items[i], query->by | 1U << LABEL_EVENT, query->across, 1);
    }
    return r;
}

static int compare_results(const void *left, const void *right)
{
    const struct series *a = *(struct series *const *)left, *b = *(struct series *const *)right;

    if (a->position != b->position)
        return ORDER(a->position, b->position);
    return labels_compare(&a->labels, &b->labels);
}

int plan_make(struct db *db, const struct query *query, struct plan **plan)
{
    AUTO(plan_free_p) struct plan *made = calloc(1, sizeof(*made));
    int r = made ? history_init(&made->history, &made->walker, db) : -ENOMEM;

    if (r < 0)
        return r;
    made->query = query;
    made->places.db = db;
    for (size_t i = 0; r == 0 && i < query->nodes.count; i++)
        r = walker_expect(&made->walker, query->nodes.items[i].id);
    for (size_t i = 0; r == 0 && i < query->nodes.count; i++) {
        r = survey_node(made, i);
        if (r == 0 && is_hopeless(made, i + 1))
            r = -ETIME;
    }
    if (r == 0)
        r = group_all(made);
    if (r == 0)
        r = array_reserve(&made->results, made->all.count);
    if (r < 0)
        return r;

    for (size_t i = 0; i < made->all.count; i++) {
        if (!made->all.items[i]->into)
            made->results.items[made->results.count++] = made->all.items[i];
    }
    array_sort(&made->results, compare_results);
    *plan = TAKE(made);
    return 0;
}
