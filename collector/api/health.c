/* The route /health. */
#include "collector/api/routes.h"

#include "collector/store/store.h"

static json_t *describe_failure(int failure)
{
    if (failure == 0)
        return json_null();
    if (failure == ENOSPC || failure == EDQUOT)
        return json_string("the store's disk is full, so daemons keep their samples; free some "
                           "space, and the collector takes them again");
    return json_sprintf("the store cannot be written (%s); check its disk and the collector's log",
                        strerror(failure));
}

/* The store's own failure comes first, and else that of one of the two. */
static json_t *first_reason(int failure, const json_t *engine, const json_t *receiver)
{
    json_t *reason = json_object_get(engine, "reason");

    if (!json_is_string(reason))
        reason = json_object_get(receiver, "reason");
    return !failure && json_is_string(reason) ? json_incref(reason) : describe_failure(failure);
}

static int answer_health(struct request *request)
{
    const struct status *status = request->status;
    int failure = status->store_failure;
    struct db *db = request->db;
    json_int_t nodes = db_number(db, "SELECT count(*) FROM nodes");
    json_int_t nodes_up = db_number(db, "SELECT count(*) FROM nodes WHERE " SQL_NODE_UP,
                                    DB_INT(request->now), DB_INT(NODE_SILENCE));
    json_int_t jobs = db_number(db, "SELECT count(*) FROM jobs WHERE ?1 OR uid = ?2",
                                DB_INT(request->viewer.admin),
                                DB_INT_IF(request->viewer.known, request->viewer.uid));
    json_int_t bytes = store_size(db);
    json_int_t limit = status->store_limit;
    /* The locks in it are all that changes. */
    json_t *refusals = request->viewer.admin
                           ? refusals_describe((struct refusals *)&status->refusals)
                           : json_array();
    json_t *engine = outlet_describe((struct outlet *)&status->engine);
    json_t *receiver = outlet_describe((struct outlet *)&status->remote_write);
    json_t *reason = first_reason(failure, engine, receiver);

    return request_answer(
        request,
        json_pack("{ss so ss so sb sI sI sI sI so sI sI sI sI so so so}", "status",
                  json_is_null(reason) ? "ok" : "failing", "reason", reason, "version",
                  PACKAGE_VERSION, "started", json_seconds(status->started), "read_only",
                  status->read_only, "nodes", nodes, "nodes_up", nodes_up, "jobs", jobs,
                  "store_bytes", bytes, "store_limit", limit ? json_integer(limit) : json_null(),
                  "frames", (json_int_t)status->frames, "frames_dropped",
                  (json_int_t)status->frames_dropped, "series_dropped",
                  (json_int_t)status->series_dropped, "connections_refused",
                  (json_int_t)status->connections_refused, "refusals", refusals, "engine", engine,
                  "remote_write", receiver));
}

const struct route health_route = {
    .path = "/api/v1/health",
    .summary = "The collector's own state",
    .answer = "{status:string reason:string? version:string started:number read_only:boolean"
              " nodes:integer nodes_up:integer jobs:integer store_bytes:integer"
              " store_limit:integer? frames:integer"
              " frames_dropped:integer series_dropped:integer connections_refused:integer"
              " refusals:[{node:string reason:string time:number}]"
              " engine:" OUTLET_SHAPE "? remote_write:" OUTLET_SHAPE "?}",
    .run = answer_health,
};
