/* Works off the queue of ended jobs, and then the verdicts that other thresholds made. */
#include "collector/verdicts/judge.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/waiting.h"
#include "collector/verdicts/verdict.h"

#include <sys/resource.h>

/* SQLite's instructions between two looks at whether to stop. */
#define PROGRESS_STEPS 1000

struct judge {
    struct store *store;
    const struct status *status;
    pthread_t thread;
    atomic_bool stopped;
    pthread_mutex_t lock; /* for the next two */
    pthread_cond_t wake;
    struct thresholds wanted;

    /* For the thread alone. */
    struct db *db;
    struct thresholds thresholds;
    int64_t looked;  /* when it last took stock of the queue, by the monotonic clock */
    int64_t seen;    /* the queue's last id then */
    int64_t settled; /* and the time before: those up to it have had all their samples */
    int64_t passed;  /* the last id that was tried since then */
    int64_t review;  /* verdicts of the jobs below it may have another basis */
    bool troubled;   /* a job has stayed on the queue for a failure */
    struct error trouble;
};

struct batch {
    struct verdict verdicts[VERDICTS_BATCH];
    size_t count;
};

static void batch_free(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        verdict_free(&batch->verdicts[i]);
}

static int keep_batch(struct store *store, const void *data, struct error *err UNUSED)
{
    const struct batch *batch = data;

    for (size_t i = 0; i < batch->count; i++)
        verdict_keep(store->writer, &batch->verdicts[i]);
    return 0;
}

/* A job waits while the samples of a deleted one are being erased from its nodes. */
static bool pick_due(struct judge *judge, struct verdict *verdict)
{
    AUTO_ROWS sqlite3_stmt *row = db_select(
        judge->db,
        "SELECT id, job FROM verdicts_due d WHERE id > ?1 AND id <= ?2 AND NOT EXISTS"
        " (SELECT 1 FROM job_nodes n JOIN erasures e ON e.node = n.node WHERE n.job = d.job)"
        " ORDER BY id",
        DB_INT(judge->passed), DB_INT(judge->settled));

    if (!db_next(judge->db, row))
        return false;
    verdict->due = judge->passed = row_number(row, 0);
    verdict->job = row_number(row, 1);
    return true;
}

static bool pick_outdated(struct judge *judge, struct verdict *verdict)
{
    verdict->job = judge->review = db_number(
        judge->db, "SELECT job FROM verdicts WHERE job < ?1 AND basis != ?2 ORDER BY job DESC",
        DB_INT(judge->review), DB_INT(verdict_basis(&judge->thresholds)));
    return verdict->job != 0;
}

static void warn_of_size(struct judge *judge, int64_t job)
{
    AUTO_ROWS sqlite3_stmt *row =
        db_select(judge->db, "SELECT key FROM jobs WHERE id = ?1", DB_INT(job));

    if (db_next(judge->db, row))
        log_warning("job %s has too many samples for a report, so it is listed without findings",
                    row_text(row, 0));
}

/* Gives false if no job was waiting. One that fails is passed over until the next round. */
static bool judge_next(struct judge *judge, struct batch *batch)
{
    struct verdict verdict = {0};
    bool picked;
    int r = 0;

    db_begin(judge->db);
    picked = pick_due(judge, &verdict) || pick_outdated(judge, &verdict);
    if (picked)
        r = verdict_make(judge->db, &judge->thresholds, clock_now(CLOCK_REALTIME), &verdict);
    if (r == -ETIME)
        warn_of_size(judge, verdict.job);
    if (db_commit(judge->db, &judge->trouble) < 0 ||
        (r == -ENOMEM && error_memory(&judge->trouble) < 0)) {
        judge->troubled = true;
        verdict_free(&verdict);
    } else if (picked) {
        batch->verdicts[batch->count++] = verdict;
    }
    return picked;
}

static void take_stock(struct judge *judge)
{
    int64_t now = clock_now(CLOCK_MONOTONIC);

    if (now - judge->looked < VERDICTS_PERIOD + judge->status->lag)
        return;
    judge->looked = now;
    judge->settled = judge->seen;
    judge->seen = db_number(judge->db, "SELECT max(id) FROM verdicts_due");
}

/* Gives true if more may be waiting. */
static bool judge_batch(struct judge *judge)
{
    AUTO(batch_free) struct batch batch = {0};
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + VERDICTS_BATCH_TIME;
    bool more;

    take_stock(judge);
    while ((more = judge_next(judge, &batch)) && batch.count < VERDICTS_BATCH &&
           clock_now(CLOCK_MONOTONIC) < deadline)
        continue;
    if (batch.count > 0 && store_call(judge->store, keep_batch, &batch, &judge->trouble) < 0)
        judge->troubled = true;
    return more;
}

static void take_thresholds(struct judge *judge)
{
    HOLD(&judge->lock);

    if (verdict_basis(&judge->wanted) != verdict_basis(&judge->thresholds))
        judge->review = INT64_MAX;
    judge->thresholds = judge->wanted;
}

static void rest(struct judge *judge, int64_t length)
{
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + length;
    HOLD(&judge->lock);

    while (!judge->stopped && wait_until(&judge->wake, &judge->lock, deadline))
        continue;
}

static void *work(void *data)
{
    struct judge *judge = data;
    bool failing = false;

    /* On Linux this concerns the calling thread alone. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + VERDICTS_NICE);
    while (!judge->stopped) {
        judge->passed = 0;
        judge->troubled = false;
        do
            take_thresholds(judge);
        while (judge_batch(judge) && !judge->stopped);
        if (judge->troubled && !failing && !judge->stopped)
            log_warning("ended jobs wait for their findings: %s", judge->trouble.text);
        else if (!judge->troubled && failing)
            log_info("ended jobs get their findings again");
        failing = judge->troubled;
        if (failing)
            judge->review = INT64_MAX;
        rest(judge, failing ? VERDICTS_RETRY : VERDICTS_PERIOD);
    }
    return NULL;
}

static int is_stopped(void *judge)
{
    return ((struct judge *)judge)->stopped;
}

int judge_start(struct store *store, const struct config *config, const struct status *status,
                struct judge **judge, struct error *err)
{
    AUTO_FREE struct judge *started = calloc(1, sizeof(*started));
    int r = started ? store_connect(store, &started->db, err) : error_memory(err);

    if (r < 0)
        return r;
    started->store = store;
    started->status = status;
    started->wanted = thresholds_of(config);
    started->review = INT64_MAX;
    condition_init(&started->wake);
    sqlite3_progress_handler(started->db->handle, PROGRESS_STEPS, is_stopped, started);
    r = pthread_create(&started->thread, NULL, work, started);
    if (r != 0) {
        db_close(started->db);
        return error_system(err, r, "cannot start a thread for the findings of ended jobs");
    }
    *judge = TAKE(started);
    return 0;
}

void judge_reload(struct judge *judge, const struct config *config)
{
    HOLD(&judge->lock);

    judge->wanted = thresholds_of(config);
}

void judge_stop(struct judge *judge)
{
    if (!judge)
        return;
    pthread_mutex_lock(&judge->lock);
    judge->stopped = true;
    pthread_cond_signal(&judge->wake);
    pthread_mutex_unlock(&judge->lock);
    pthread_join(judge->thread, NULL);
    db_close(judge->db);
    free(judge);
}
