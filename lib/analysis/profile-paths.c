/* The heaviest of a profile's call paths, as the JSON that a flame graph is drawn from. */
#include "analysis/profile-values.h"

enum weight {
    WEIGHT_TIME,
    WEIGHT_CPU_TIME,
    WEIGHT_SAMPLE_COUNT,
    WEIGHT_COUNT
};

struct path {
    double weights[WEIGHT_COUNT]; /* with all that it calls */
    double share;                 /* the largest, by any weight */
    int place;                    /* in the list */
};

/* A caller's row comes before its callees'. */
static void weigh(const struct profile_row *rows, size_t count, struct path *paths)
{
    double totals[WEIGHT_COUNT] = {0};

    for (size_t i = count; i-- > 0;) {
        const double own[] = {rows[i].time, rows[i].cpu_time, rows[i].samples};
        double *above = rows[i].key[0] < 0 ? totals : paths[rows[i].key[0]].weights;

        for (size_t k = 0; k < WEIGHT_COUNT; k++) {
            paths[i].weights[k] += own[k];
            above[k] += paths[i].weights[k];
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < WEIGHT_COUNT; k++) {
            if (totals[k] > 0)
                paths[i].share = MAX(paths[i].share, paths[i].weights[k] / totals[k]);
        }
    }
}

static int compare_shares(const void *left, const void *right, void *data)
{
    const struct path *paths = data;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;

    /* No callee has a larger share than its caller, so this keeps callers first. */
    return ORDER(paths[b].share, paths[a].share) ?: ORDER(a, b);
}

json_t *profile_paths_json(const struct profile *sum, size_t most)
{
    const struct profile_row *rows = sum->tables[PROFILE_PATHS].items;
    const size_t count = sum->tables[PROFILE_PATHS].count;
    AUTO_FREE struct path *paths = calloc(count + 1, sizeof(*paths));
    AUTO_FREE size_t *order = calloc(count + 1, sizeof(*order));
    AUTO_JSON json_t *list = json_array();

    if (!paths || !order)
        return NULL;
    weigh(rows, count, paths);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), compare_shares, paths);
    for (size_t i = 0; i < MIN(count, most) && paths[order[i]].share > 0; i++) {
        const int *key = rows[order[i]].key;
        struct path *path = &paths[order[i]];
        char name[TIMELINE_TEXT_MAX + 1];

        path->place = (int)i;
        text_copy(name, sizeof(name), sum->texts.items[key[1]]);
        if (json_array_append_new(
                list,
                json_pack("{so so so so so}", "parent",
                          key[0] < 0 ? json_null() : json_integer(paths[key[0]].place), "name",
                          json_text(name), "time", json_span(path->weights[WEIGHT_TIME]),
                          "cpu_time", json_span(path->weights[WEIGHT_CPU_TIME]), "samples",
                          json_whole(path->weights[WEIGHT_SAMPLE_COUNT]))) < 0)
            return NULL;
    }
    return TAKE(list);
}
