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
    path = text_format("%s", fuzz_write("frames", reader_of(mended.data, mended.size)));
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
    require(db_commit(request.db, &err) == 0);
    if (r < 0) {
        require(request.http_status >= 400 && request.http_status < 500 && request.error.text[0]);
        return false;
    }
    if (!request.csv && !request.route->type) {
        answer = json_loadb((const char *)request.body.data, request.body.size,
                            JSON_DECODE_INT_AS_REAL, NULL);
        require(answer);
    }
    return true;
}
