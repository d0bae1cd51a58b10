/* The routes that remove a node and delete a job. */
#include "collector/api/routes.h"

#include "collector/store/erase.h"

static int remove_node(struct store *store, const void *node, struct error *err UNUSED)
{
    erase_node(store, *(const int64_t *)node);
    return 0;
}

static int delete_job(struct store *store, const void *job, struct error *err UNUSED)
{
    erase_job(store, *(const int64_t *)job);
    return 0;
}

/* Answers once the work is durable. */
static int change(struct request *request, store_work *work, int64_t id, const char *name)
{
    struct store *store = request->db->store;
    bool of_job = work == delete_job;
    struct error err;
    int r = store->remote ? store->remote->announce_erasure(store->remote, of_job, name, &err) : 0;

    if (r < 0)
        return refuse(request, 503, "store_failed", "%s", err.text);
    r = store_call(store, work, &id, &err);
    if (r == 0)
        return request_answer(request, json_pack("{ss}", of_job ? "deleted" : "removed", name));
    if (r == -EROFS)
        return refuse(request, 409, "read_only", "%s", err.text);
    return refuse(request, 503, "store_failed", "%s; try again once /health is ok", err.text);
}

static int answer_remove_node(struct request *request)
{
    int64_t node;
    int r = find_node(request, request->subject, &node);

    if (r < 0)
        return r;
    if (db_number(request->db, "SELECT " SQL_NODE_UP " FROM nodes WHERE id = ?3",
                  DB_INT(request->now), DB_INT(NODE_SILENCE), DB_INT(node)))
        return refuse(request, 409, "node_connected",
                      "%s is up, and would come back at once; stop its daemon or revoke its key "
                      "first",
                      request->subject);
    return change(request, remove_node, node, request->subject);
}

static int answer_delete_job(struct request *request)
{
    AUTO_ROWS sqlite3_stmt *row = NULL;
    int64_t job;
    int r = find_job(request, request->subject, &job);

    if (r < 0)
        return r;
    if (db_number(request->db,
                  "SELECT 1 FROM nodes WHERE " SQL_NODE_UP
                  " AND id IN (SELECT node FROM job_nodes WHERE job = ?3 AND stop IS NULL)",
                  DB_INT(request->now), DB_INT(NODE_SILENCE), DB_INT(job)))
        return refuse(request, 409, "job_running",
                      "job '%.300s' is running, and would come back; delete it once it has ended",
                      request->subject);
    row = db_select(request->db, "SELECT key FROM jobs WHERE id = ?1", DB_INT(job));
    if (!db_next(request->db, row))
        return refuse_work(request, -ENOMEM);
    return change(request, delete_job, job, row_text(row, 0));
}

const struct route remove_node_route = {
    .method = "DELETE",
    .path = "/api/v1/nodes/{name}",
    .summary = "Removes a node that is down, with its samples and the jobs that ran only there",
    .access = ACCESS_ADMIN,
    .answer = "{removed:string}",
    .run = answer_remove_node,
};

const struct route delete_job_route = {
    .method = "DELETE",
    .path = "/api/v1/jobs/{job}",
    .summary = "Deletes a job that has ended, with the samples of its ranks and threads",
    .access = ACCESS_ADMIN,
    .answer = "{deleted:string}",
    .run = answer_delete_job,
};
