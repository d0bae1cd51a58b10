/* The tracks as metrics. A few nodes are queried at a time, so that memory holds at any size. */
#include "collector/metrics/scrape.h"

#include "collector/metrics/exposition.h"
#include "wire/metric-names.h"

#include <math.h>

struct family {
    struct metric metric;
    struct buf samples;
    double *sums; /* for a track of jobs: one for each of the scrape's, over the nodes so far */
};

static double value_at(const struct series *series, int64_t end)
{
    for (size_t i = 0; i < series->points.count; i++) {
        if (series->points.items[i].time == end)
            return series->points.items[i].value;
    }
    return NAN;
}

static int compare_rows(const void *row, const void *job)
{
    return ORDER(*(const int64_t *)row, ((const struct scraped_job *)job)->row);
}

static void take_series(const struct scrape *scrape, const struct series *series,
                        struct family *family)
{
    double value = value_at(series, scrape->end) * family->metric.scale;
    const struct scraped_job *job;

    if (!family->sums) {
        exposition_sample(&family->samples, family->metric.name,
                          LABELS("node", series->labels.node), value);
        return;
    }
    job = scrape->jobs.count == 0 ? NULL
                                  : bsearch(&series->labels.job->job, scrape->jobs.items,
                                            scrape->jobs.count, sizeof(*job), compare_rows);
    if (job && isfinite(value)) {
        double *sum = &family->sums[job - scrape->jobs.items];

        *sum = isnan(*sum) ? value : *sum + value;
    }
}

static int query_batch(struct scrape *scrape, struct family *families)
{
    AUTO(plan_free_p) struct plan *plan = NULL;
    int64_t fitting_step;
    int r = plan_make(scrape->request->db, &scrape->query, &plan);

    if (r < 0)
        return r;
    r = plan_choose(plan, 0, plan->results.count, &fitting_step) < 0 ? -ERANGE : plan_run(plan);
    for (size_t i = 0; r == 0 && i < plan->results.count; i++)
        take_series(scrape, plan->results.items[i], &families[plan->results.items[i]->position]);
    return r;
}

static int query_nodes(struct scrape *scrape, struct family *families)
{
    struct query *query = &scrape->query;
    struct db *db = scrape->request->db;
    AUTO_ROWS sqlite3_stmt *rows =
        db_select(db, "SELECT id, name FROM nodes WHERE last_seen > ?1 AND collector = ?2",
                  DB_INT(query->window.from), DB_INT(scrape->request->store->identity));
    int r = array_reserve(&query->nodes, METRICS_NODES_AT_ONCE);

    for (bool more = true; r == 0 && more;) {
        while (query->nodes.count > 0)
            free(query->nodes.items[--query->nodes.count].name);
        while (query->nodes.count < METRICS_NODES_AT_ONCE && (more = db_next(db, rows))) {
            struct selected_node node = {row_number(rows, 0), strdup(row_text(rows, 1))};

            if (!node.name)
                return -ENOMEM;
            query->nodes.items[query->nodes.count++] = node;
        }
        r = query_batch(scrape, families);
    }
    return r;
}

static int begin_family(const struct scrape *scrape, const struct selected_track *selected,
                        struct family *family)
{
    family->metric = metric_of(selected->track, selected->scope);
    if (selected->scope != SCOPE_JOB)
        return 0;
    family->sums = calloc(scrape->jobs.count + 1, sizeof(*family->sums));
    for (size_t i = 0; family->sums && i < scrape->jobs.count; i++)
        family->sums[i] = NAN;
    return family->sums ? 0 : -ENOMEM;
}

static void end_family(struct scrape *scrape, const struct track *track, struct family *family)
{
    for (size_t i = 0; family->sums && i < scrape->jobs.count; i++)
        exposition_sample(&family->samples, family->metric.name,
                          LABELS(JOB_LABELS(&scrape->jobs.items[i])), family->sums[i]);
    exposition_family(&scrape->request->body, family->metric.name, track->description,
                      &family->samples);
    free(family->sums);
}

int scrape_means(struct scrape *scrape)
{
    const struct selected_track *selected = scrape->query.tracks.items;
    size_t count = scrape->query.tracks.count;
    AUTO_FREE struct family *families = calloc(count + 1, sizeof(*families));
    int r = 0;

    if (!families)
        return -ENOMEM;
    for (size_t i = 0; r == 0 && i < count; i++)
        r = begin_family(scrape, &selected[i], &families[i]);
    if (r == 0)
        r = query_nodes(scrape, families);
    for (size_t i = 0; i < count; i++)
        end_family(scrape, selected[i].track, &families[i]);
    return r;
}
