/*
 * One request, as a route sees it.
 *
 * A route gives 0 after it has set the answer, or the result of refuse(). The request's
 * transaction shows it one state of the store, and the server reports a failure of the store.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "base/json.h"
#include "base/ranges.h"
#include "collector/api/caller.h"
#include "collector/query/samples.h"
#include "collector/status.h"
#include "collector/store/store.h"
#include "collector/users.h"

#define TYPE_JSON "application/json"
#define TYPE_CSV "text/csv"
#define TYPE_EVENTS "text/event-stream"
#define CURSOR_SIZE (4 * 17)

struct argument {
    char *name;
    char *value;
};

enum proof {
    PROOF_NONE,
    PROOF_SOCKET,
    PROOF_MUNGE,
    PROOF_TOKEN,
};

/* What a route of TYPE_EVENTS keeps between its runs, each of which adds what is new. */
struct stream {
    int64_t began; /* 0 before the first run */
    int64_t sent;  /* all up to this time */
    bool ended;
};

struct request {
    const struct route *route;
    struct db *db;       /* it can only read */
    struct store *store; /* shared with the other threads */
    const struct status *status;
    struct tokens *tokens; /* NULL if the store is read-only */

    struct MHD_Connection *connection;
    const struct peer *peer;
    bool secure;                 /* it came over TLS */
    int64_t certificate_expires; /* 0 if the collector has none */
    struct viewer viewer;
    enum proof proof;
    const char *doubt; /* why the viewer is nobody, or may wrongly be no admin; or NULL */
    bool yields;       /* its thread's priority was lowered */

    int64_t now;
    char *subject; /* the {word} in the path */
    ARRAY(struct argument) arguments;
    struct buf upload; /* the request's own body, whole */
    struct stream stream;

    struct buf body;
    bool csv;
    char next[CURSOR_SIZE]; /* the next page of CSV, which has no room for it */

    unsigned http_status;
    const char *error_code;
    struct error error;
    int64_t fitting_step;
    char allowed[32]; /* the path's other methods */
};

/* NULL if it was not sent. */
const char *request_header(const struct request *request, const char *name);

void request_free(struct request *request);

/* Lowers its priority below that of ingest. */
void request_yield(struct request *request);

/* Gives a negative errno. The message names the cause and the next step. */
#define refuse(request, status_, code, ...)                                                        \
    ((request)->http_status = (status_), (request)->error_code = (code),                           \
     error_set(&(request)->error, EINVAL, __VA_ARGS__))

#define refuse_parameter(request, ...) refuse(request, 400, "bad_parameter", __VA_ARGS__)

/* For -ENOMEM, -ERANGE and -ETIME from the query engine. */
int refuse_work(struct request *request, int code);

/* Takes `answer`, which is NULL after a failure to allocate. A list becomes CSV if that is asked.
 */
int request_answer(struct request *request, json_t *answer);
/* Appends `value` to the body, and takes it. */
void request_append(struct request *request, json_t *value);

/* NULL if it was not given. The others leave `*value` as it is then. */
const char *request_text(const struct request *request, const char *name);
int request_integer(struct request *request, const char *name, int64_t least, int64_t most,
                    int64_t *value);
int request_ranges(struct request *request, const char *name, ranges *set);
int request_time(struct request *request, const char *name, int64_t *value);

/* Calls `take` with each item of a list with commas, until it refuses one. */
int request_each(struct request *request, const char *name,
                 int (*take)(struct request *request, const char *item, void *data), void *data);

/* Sets `window` from `from` and `to`. One given alone keeps the length of a default it is past. */
int request_window(struct request *request, struct window *window);

/* All that a run folder holds; else the `length` before `end`. */
struct window request_default_window(const struct request *request, int64_t end, int64_t length);

/* A cursor holds a few numbers that say where the last page ended. */
struct page {
    int64_t limit;
    bool resumed;
    int64_t cursor[4];
};

int request_page(struct request *request, struct page *page);
/* Keeps the first page's window, which may have ended "now", in the cursor's last two numbers. */
void page_hold_window(struct page *page, struct window *window);
/* The text of page->cursor if there is `more`, else null. */
json_t *page_next(const struct page *page, bool more);

/*
 * Answers with a page of `rows` under the name `list`. The first two columns of a row are its
 * place in the order, and become the cursor.
 */
int request_list(struct request *request, struct page *page, const char *list, sqlite3_stmt *rows,
                 json_t *(*describe)(struct request *request, sqlite3_stmt *row));

/* Nanoseconds as seconds; null for NULL. */
json_t *row_seconds(sqlite3_stmt *row, int column);
