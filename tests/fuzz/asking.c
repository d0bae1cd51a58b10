/* Runs routes on a store, for the targets that need a whole collector. */
#include "tests/fuzz/asking.h"

#include "base/text.h"
#include "collector/api/router.h"
#include "collector/ingest.h"

struct store *asking_store(struct reader frames, bool *taken)
{
    AUTO(buf_free) struct buf mended = fuzz_mend_frames(frames);
    AUTO_FREE char *path = NULL;
    struct store *store;
    struct error err;

    fuzz_folder();
    /* The lines of round trips beside a frame file are whatever lines the same bytes have. */
    fuzz_write("n1.clock", frames);
    path = text_format("%s", fuzz_write("n1.frames", reader_of(mended.data, mended.size)));
    require(store_open(fuzz_path("store"), STORE_PORTABLE, &store, &err) == 0);
    *taken = ingest_file(&(struct ingest){.db = store->writer}, path, &err) == 0;
    require(db_commit(store->writer, &err) == 0);
    return store;
}

static void add_arguments(struct request *request, char *query)
{
    while (query) {
        char *value = strsep(&query, "&"), *name = strsep(&value, "=");
        struct argument *argument = array_add(&request->arguments);

        require(argument);
        *argument = (struct argument){strdup(name), strdup(value ?: "")};
    }
}

bool asking_get(struct store *store, char *target)
{
    static struct status status = {.read_only = true};
    const char *path = strsep(&target, "?");
    AUTO(request_free)
    struct request request = {.db = store->writer,
                              .store = store,
                              .status = &status,
                              .viewer = {.known = true, .admin = true},
                              .yields = true,
                              .now = 1800000000 * SEC};
    AUTO_JSON json_t *answer = NULL;
    struct error err;
    int r;

    add_arguments(&request, target);
    db_begin(request.db);
    r = router_find(&request, "GET", path) ?: router_admit(&request);
    r = r ?: request.route->run(&request);
    require(db_commit(request.db, &err) == 0 || store->remote);
    if (r < 0) {
        require(request.http_status >= 400 && request.error.text[0]);
        require(request.http_status < 500 || store->remote);
        return false;
    }
    if (!request.csv && !request.route->type) {
        answer = json_loadb((const char *)request.body.data, request.body.size,
                            JSON_DECODE_INT_AS_REAL, NULL);
        require(answer);
    }
    return true;
}

bool asking_all(struct store *store)
{
    static const char *const targets[] = {
        "nodes",
        "nodes/n1/anchors",
        "nodes/n1/tasks",
        "jobs",
        "jobs/7",
        "jobs/7/neighbours?rank=0",
        "jobs/7/timeline",
        "jobs/7/report",
        "query?track=cpu_usr,net_io,mem_used,fs_io,ipc,task_cpu_usr,mpi_wait",
        "query?track=task_cpu_usr,task_rss&scope=thread&step=2s&reduce=sum",
    };

    bool sound = true;

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        AUTO_FREE char *target = text_format("/api/v1/%s", targets[i]);

        sound &= asking_get(store, target);
    }
    return sound;
}
