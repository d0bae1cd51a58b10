/* Reads a request's parameters, and builds its answer. */
#include "collector/api/request.h"

#include "base/shortage.h"
#include "base/text.h"
#include "base/timetext.h"
#include "collector/api/csv.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <sys/resource.h>

/* An answer that lacks a member then fails with its transaction. */
__attribute__((constructor)) static void watch_json_memory(void)
{
    json_set_alloc_funcs(shortage_malloc, free);
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

void request_free(struct request *request)
{
    for (size_t i = 0; i < request->arguments.count; i++) {
        free(request->arguments.items[i].name);
        free(request->arguments.items[i].value);
    }
    free(request->arguments.items);
    free(request->subject);
    buf_free(&request->upload);
    buf_free(&request->body);
}

/* On Linux this concerns the calling thread alone, which cannot take it back. */
void request_yield(struct request *request)
{
    if (!request->yields && !request->status->read_only)
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + HTTP_LARGE_NICE);
    request->yields = true;
}

int refuse_work(struct request *request, int code)
{
    if (code == -ERANGE)
        return refuse(request, 400, "too_many_series",
                      "the request touches more than %d series; narrow it by node, job or time",
                      QUERY_SERIES_MAX);
    if (code == -ETIME)
        return refuse(request, 400, "too_much_work",
                      "the query would read more than %" PRId64 " samples; use a step that is a "
                      "multiple of 5m, a shorter window or fewer nodes",
                      (int64_t)QUERY_WORK_MAX);
    return refuse(request, 503, "out_of_memory", "the collector is out of memory; try again");
}

static int put_bytes(const char *bytes, size_t size, void *body)
{
    buf_put(body, bytes, size);
    return 0;
}

void request_append(struct request *request, json_t *value)
{
    if (!value || json_dump_callback(value, put_bytes, &request->body, JSON_STYLE) < 0)
        request->body.failed = true;
    json_decref(value);
}

int request_answer(struct request *request, json_t *answer)
{
    if (request->csv)
        csv_append_list(request, answer);
    else
        request_append(request, answer);
    return 0;
}

const char *request_text(const struct request *request, const char *name)
{
    for (size_t i = 0; i < request->arguments.count; i++) {
        if (text_equal(request->arguments.items[i].name, name))
            return request->arguments.items[i].value;
    }
    return NULL;
}

int request_integer(struct request *request, const char *name, int64_t least, int64_t most,
                    int64_t *value)
{
    const char *text = request_text(request, name);

    if (text && text_to_integer(text, least, most, value) < 0)
        return refuse_parameter(request,
                                "%s: '%.100s' is not a whole number from %" PRId64 " to %" PRId64,
                                name, text, least, most);
    return 0;
}

int request_each(struct request *request, const char *name,
                 int (*take)(struct request *request, const char *item, void *data), void *data)
{
    const char *text = request_text(request, name);
    AUTO_FREE char *copy = text ? strdup(text) : NULL;
    int r = text && !copy ? refuse_work(request, -ENOMEM) : 0;

    for (char *rest = copy; r == 0 && rest;)
        r = take(request, strsep(&rest, ","), data);
    return r;
}

int request_ranges(struct request *request, const char *name, ranges *set)
{
    const char *text = request_text(request, name);
    int r = text ? ranges_parse(text, set) : 0;

    if (r == -EINVAL)
        return refuse_parameter(request, "%s: '%.100s' is not a list of numbers, such as 0-3,8",
                                name, text);
    return r < 0 ? refuse_work(request, r) : 0;
}

int request_time(struct request *request, const char *name, int64_t *value)
{
    const char *text = request_text(request, name);

    if (text && time_parse(text, request->now, value, &request->error) < 0)
        return refuse_parameter(request, "%s: %s", name, request->error.text);
    return 0;
}

int request_window(struct request *request, struct window *window)
{
    bool has_from = request_text(request, "from"), has_to = request_text(request, "to");
    int64_t length = window->to - window->from;
    int r = request_time(request, "from", &window->from);

    if (r == 0)
        r = request_time(request, "to", &window->to);
    if (r < 0 || window->from < window->to)
        return r;
    if (has_from && has_to)
        return refuse_parameter(request, "'from' must be before 'to'");
    if (has_to)
        window->from = MAX(window->to - length, 0);
    else
        window->to = window->from + length;
    return 0;
}

struct window request_default_window(const struct request *request, int64_t end, int64_t length)
{
    if (!request->status->read_only)
        return (struct window){MAX(end - length, 0), end};
    return (struct window){db_number(request->db, "SELECT min(first_seen) FROM nodes"),
                           db_number(request->db, "SELECT max(last_seen) FROM nodes")};
}

int request_page(struct request *request, struct page *page)
{
    const char *text = request_text(request, "cursor");
    const char *at = text;

    *page = (struct page){.limit = PAGE_DEFAULT, .resumed = text};
    for (size_t i = 0; text && i < COUNT_OF(page->cursor); i++) {
        size_t digits = strspn(at, "0123456789abcdef");

        page->cursor[i] = (int64_t)strtoull(at, NULL, 16);
        if (digits < 1 || digits > 16 || at[digits] != (i + 1 < COUNT_OF(page->cursor) ? '-' : 0))
            return refuse_parameter(request,
                                    "cursor: '%.100s' is not a cursor; pass the 'next' of the "
                                    "page before",
                                    text);
        at += digits + 1;
    }
    return request_integer(request, "limit", 1, PAGE_MAX, &page->limit);
}

void page_hold_window(struct page *page, struct window *window)
{
    if (page->resumed)
        *window = (struct window){MAX(page->cursor[2], 0), MAX(page->cursor[3], 0)};
    page->cursor[2] = window->from;
    page->cursor[3] = window->to;
}

json_t *page_next(const struct page *page, bool more)
{
    if (!more)
        return json_null();
    return json_sprintf("%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64, page->cursor[0],
                        page->cursor[1], page->cursor[2], page->cursor[3]);
}

int request_list(struct request *request, struct page *page, const char *list, sqlite3_stmt *rows,
                 json_t *(*describe)(struct request *request, sqlite3_stmt *row))
{
    json_t *items = json_array();
    bool more;

    while ((more = db_next(request->db, rows)) && json_array_size(items) < (size_t)page->limit) {
        page->cursor[0] = row_number(rows, 0);
        page->cursor[1] = row_number(rows, 1);
        request->body.failed |= json_array_append_new(items, describe(request, rows)) < 0;
    }
    return request_answer(request,
                          json_pack("{so so}", list, items, "next", page_next(page, more)));
}

json_t *row_seconds(sqlite3_stmt *row, int column)
{
    return row_is_null(row, column) ? json_null() : json_seconds(row_number(row, column));
}
